package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"meshd/testnet"
)

type kibibytes int

// peaks gives the most memory that each node has had resident, as the kernel counts it.
func peaks(mesh *testnet.Mesh) ([]kibibytes, error) {
	sizes := make([]kibibytes, len(mesh.Nodes))
	for i, node := range mesh.Nodes {
		status, err := processStatus(node)
		if err != nil {
			return nil, err
		}
		_, peak, _ := strings.Cut(status, "VmHWM:")
		if _, err := fmt.Sscan(peak, &sizes[i]); err != nil {
			return nil, fmt.Errorf("the VmHWM of %s: %w", node.Name(), err)
		}
	}
	return sizes, nil
}

// processStatus knows a node among this program's children by its data folder.
func processStatus(node *testnet.Node) (string, error) {
	lists, _ := filepath.Glob("/proc/self/task/*/children") // fails only on a bad pattern
	for _, list := range lists {
		children, _ := os.ReadFile(list) // a thread may have ended
		for pid := range strings.FieldsSeq(string(children)) {
			if arguments, _ := os.ReadFile("/proc/" + pid + "/cmdline"); strings.Contains(string(arguments), node.DataDir()+"\x00") {
				status, err := os.ReadFile("/proc/" + pid + "/status")
				return string(status), err
			}
		}
	}
	return "", fmt.Errorf("%s is not among the children in /proc; measuring memory needs Linux", node.Name())
}

func mebibytes(sizes ...kibibytes) string {
	texts := make([]string, len(sizes))
	for i, size := range sizes {
		texts[i] = strconv.Itoa(int(size+512) / 1024)
	}
	return strings.Join(texts, ", ") + " MiB"
}
