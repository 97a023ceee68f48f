package chaos

import (
	"math/rand/v2"

	"meshd/api"
	"meshd/client"
)

func init() {
	workloads["sharing"] = func(s *stage) workload { return newHolders(s, 6, wishForTree) }
	workloads["semaphores"] = func(s *stage) workload { return newHolders(s, 5, wishForSlot) }
}

// treeNames spells out which resources each name covers, so that the judge owes
// nothing to the mesh's own matching.
var treeNames = []struct {
	name      string
	resources []int
}{
	{"tree/a.go", []int{0}}, {"tree/a.md", []int{1}}, {"tree/b.go", []int{2}}, {"tree/sub/a.go", []int{3}},
	{"tree/*.go", []int{0, 2}}, {"tree/a*", []int{0, 1}}, {"tree/**/a.go", []int{0, 3}}, {"tree/**", []int{0, 1, 2, 3}},
}

func wishForTree(random *rand.Rand) wish {
	chosen := pick(random, treeNames...)
	mode := pick(random, api.ModeExclusive, api.ModeShared)
	return wish{client.LockOptions{Names: []string{chosen.name}, Shared: mode == api.ModeShared, Priority: pick(random, 0, 0, 0, 1)}, mode, chosen.resources}
}

func wishForSlot(random *rand.Rand) wish {
	if random.IntN(10) == 0 {
		return wish{client.LockOptions{Names: []string{"pool/*"}}, api.ModeExclusive, []int{0}}
	}
	return wish{client.LockOptions{Names: []string{"pool/builds"}, Slots: resourceSlots}, api.ModeSemaphore, []int{0}}
}
