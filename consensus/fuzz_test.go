package consensus

import (
	"bytes"
	"encoding/binary"
	"testing"
	"time"
)

func FuzzEntry(f *testing.F) {
	seed := Entry{Term: 2, Elapsed: time.Hour, UnixMilli: 1 << 40, Commands: []Command{{Stamp: 9, Origin: "node", Body: []byte("body")}, {}}}.encode()
	f.Add(seed)
	f.Add(seed[entryHeaderBytes:])
	f.Add(Entry{}.encode()[entryHeaderBytes:])
	f.Fuzz(func(t *testing.T, data []byte) {
		// Random bytes would never get past the checksum.
		summed := append(binary.BigEndian.AppendUint32([]byte{entryVersion}, checksum(data)), data...)
		for _, stored := range [][]byte{data, summed} {
			entry, err := decodeEntry(stored)
			if err != nil {
				continue
			}
			if again, err := decodeEntry(entry.encode()); err != nil || !bytes.Equal(again.encode(), entry.encode()) {
				t.Fatalf("%+v came back as %+v (%v)", entry, again, err)
			}
			damaged := bytes.Clone(stored)
			damaged[len(damaged)-1] ^= 1
			if _, err := decodeEntry(damaged); err == nil {
				t.Fatalf("damage to %x went unnoticed", stored)
			}
		}
	})
}
