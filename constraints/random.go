package constraints

import "math"

// dice are random numbers that depend only on the seed and on who asks, when and
// why. No stream is shared, so the partition cannot change a draw.
type dice uint64

type purpose uint64

const (
	forStart purpose = iota
	forWaking
	forPace
	forPenalty
	forDoor
	forOffering
	forPartner
	forTie
	forValue // plus the value
)

// mix is the finaliser of SplitMix64.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// at narrows the dice to one variable or factor in one round.
func (d dice) at(id int32, round int) dice {
	return dice(mix(mix(uint64(d)) + uint64(id)<<32 + uint64(round)))
}

// uniform is strictly between 0 and 1.
func (d dice) uniform(why purpose) float64 {
	return (float64(mix(uint64(d)+uint64(why))>>12) + 0.5) / (1 << 52)
}

func (d dice) pick(why purpose, n int) int { return int(d.uniform(why) * float64(n)) }

// gumbel noise turns "take the cheapest" into a draw from the Boltzmann distribution.
func (d dice) gumbel(why purpose) float64 { return -math.Log(-math.Log(d.uniform(why))) }
