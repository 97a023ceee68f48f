package main

import (
	"fmt"
	"strings"

	"meshd/bench/internal/rig"
	"meshd/testnet"
)

type kibibytes float64

// peaks gives the most memory that each node has had resident, as the kernel counts it.
func peaks(mesh *testnet.Mesh) ([]kibibytes, error) {
	sizes := make([]kibibytes, len(mesh.Nodes))
	for i, node := range mesh.Nodes {
		peak, err := rig.ProcNumber(node.PID(), "status", "VmHWM:")
		if err != nil {
			return nil, fmt.Errorf("the memory of %s: %w; measuring it needs Linux", node.Name(), err)
		}
		sizes[i] = kibibytes(peak)
	}
	return sizes, nil
}

func mebibytes(sizes ...kibibytes) string {
	texts := make([]string, len(sizes))
	for i, size := range sizes {
		texts[i] = fmt.Sprintf("%.0f", size/1024)
	}
	return strings.Join(texts, ", ") + " MiB"
}
