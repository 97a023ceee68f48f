package api

// Audit compares the replicas' states at one entry of the log.
type Audit struct {
	Index    uint64        `json:"index"`
	Equal    bool          `json:"equal" doc:"Whether all the hashes given are the same"`
	Replicas []ReplicaHash `json:"replicas"`
}

// ReplicaHash is one voter's or standby's part in an Audit.
type ReplicaHash struct {
	Name string `json:"name"`
	Hash string `json:"hash" doc:"SHA-256 of its state; empty if it is down or did not get there in time"`
}
