package taskcheck

import (
	"bytes"
	"encoding/json"

	"meshd/api"
)

// FinishesIn reads a worker's JSON log. It skips other lines, such as a command's stderr.
func FinishesIn(log []byte) (finishes []Finish) {
	for text := range bytes.Lines(log) {
		var line struct {
			Finish
			Outcome api.Outcome `json:"msg"`
		}
		if json.Unmarshal(text, &line) == nil && line.Outcome == api.OutcomeDone {
			finishes = append(finishes, line.Finish)
		}
	}
	return finishes
}
