package constraints

import (
	"encoding/binary"
	"errors"
)

// packed is numbers that travel as one run of bytes, which is many times faster
// than encoding each.
type packed[T int32 | int64 | float64] []T

var errCutShort = errors.New("a run of numbers is cut short")

func (p packed[T]) MarshalBinary() ([]byte, error) {
	return binary.Append(nil, binary.LittleEndian, []T(p))
}

func (p *packed[T]) UnmarshalBinary(data []byte) error {
	size := binary.Size(T(0))
	if len(data)%size != 0 {
		return errCutShort
	}
	*p = make([]T, len(data)/size)
	_, err := binary.Decode(data, binary.LittleEndian, []T(*p))
	return err
}

// packedScores is the same for scores, most of which are small.
type packedScores []score

func (p packedScores) MarshalBinary() (data []byte, _ error) {
	for _, s := range p {
		data = binary.AppendVarint(binary.AppendVarint(data, s.Hard), s.Soft)
	}
	return data, nil
}

func (p *packedScores) UnmarshalBinary(data []byte) error {
	for len(data) > 0 {
		hard, first := binary.Varint(data)
		soft, second := binary.Varint(data[max(first, 0):])
		if first <= 0 || second <= 0 {
			return errCutShort
		}
		*p, data = append(*p, score{Hard: hard, Soft: soft}), data[first+second:]
	}
	return nil
}
