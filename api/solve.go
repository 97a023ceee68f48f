package api

import "encoding/json"

// SolveRequest is a problem file, and how to search it.
type SolveRequest struct {
	Text      string           `json:"text" doc:"The file's content"`
	Name      string           `json:"name,omitempty" doc:"The file's name, for errors and for its extension"`
	Format    string           `json:"format,omitempty" doc:"dimacs or place; by default, from the name's extension"`
	Colors    int              `json:"colors,omitempty" doc:"The number of colours, for dimacs"`
	Algorithm string           `json:"algo,omitempty" doc:"auto (the default), dsa, mgm2, maxsum or dpop"`
	TimeoutMs int64            `json:"timeout_ms,omitempty" doc:"Search this long unless there is a proof; by default, until the search stalls, for 10 s at most"`
	MaxRounds int              `json:"max_rounds,omitempty" doc:"Stop after this many rounds"`
	Seed      uint64           `json:"seed,omitempty"`
	Start     map[string]Value `json:"start,omitempty" doc:"An assignment to start from"`
}

// SolveStatus says what is known of an answer.
type SolveStatus string

// The statuses of an answer.
const (
	SolveOptimal    SolveStatus = "optimal"    // proved
	SolveFeasible   SolveStatus = "feasible"   // breaks no hard constraint
	SolveInfeasible SolveStatus = "infeasible" // proved
	SolveUnknown    SolveStatus = "unknown"    // the best found breaks a hard constraint
)

// SolveResult is the best answer that a search has seen.
type SolveResult struct {
	Status     SolveStatus         `json:"status" enum:"optimal,feasible,infeasible,unknown"`
	Cost       json.Number         `json:"cost" doc:"Exact, in the file's own units"`
	Violations int                 `json:"violations" doc:"The number of broken hard constraints"`
	Broken     []string            `json:"broken,omitempty" doc:"The hard constraints that the assignment breaks"`
	Reasons    []string            `json:"reasons,omitempty" doc:"Why no assignment can keep them all, where counting shows it"`
	Assignment map[string]Value    `json:"assignment"`
	Algorithm  string              `json:"algorithm" doc:"Those that ran, joined by +"`
	Rounds     int                 `json:"rounds"`
	Messages   int64               `json:"messages" doc:"Round messages between nodes"`
	Seconds    float64             `json:"seconds"`
	Nodes      map[string][]string `json:"nodes" doc:"The variables that each node held"`
}

// The server-sent events of a solve: any number of progress, then one of the others.
const (
	SolveEventProgress = "progress" // a SolveResult
	SolveEventResult   = "result"   // a SolveResult
	SolveEventError    = "error"    // an Error
)

// Value is a variable's value: in JSON, a string or a number as the file has it.
type Value struct {
	Text    string
	Numeric bool
}

// MarshalJSON writes a string or a number.
func (v Value) MarshalJSON() ([]byte, error) {
	if v.Numeric {
		return json.Marshal(json.Number(v.Text))
	}
	return json.Marshal(v.Text)
}

// UnmarshalJSON reads a string or a number.
func (v *Value) UnmarshalJSON(data []byte) error {
	if v.Numeric = data[0] != '"'; v.Numeric {
		return json.Unmarshal(data, (*json.Number)(&v.Text))
	}
	return json.Unmarshal(data, &v.Text)
}
