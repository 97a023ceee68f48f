// Package agent works out which coding agent a hook, an MCP server or a commit acts
// for, so that they all count as one owner. The environment decides if it can; otherwise
// the agent is known by the process that they all descend from.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"meshd/api"
	"meshd/client"
	"meshd/internal/limits"
	"meshd/internal/procid"
)

// Identity is whose a claim is.
type Identity struct {
	Owner string
	// Lease, if set, acts in the owner's place.
	Lease api.LeaseID
	// PID, if set, is the agent's process, which its claims end with.
	PID int
}

// FromEnvironment is empty if neither MESHD_AGENT nor MESHD_LEASE is set.
func FromEnvironment() Identity {
	return Identity{Owner: os.Getenv("MESHD_AGENT"), Lease: api.LeaseID(os.Getenv("MESHD_LEASE"))}
}

// Known reports whether it names anybody.
func (id Identity) Known() bool { return id.Owner != "" || id.Lease != "" }

var (
	shells   = []string{"sh", "bash", "dash", "zsh", "ksh", "ash", "fish"}
	wrappers = []string{"env", "timeout", "nice", "time", "xargs"}
)

// host is the process that started this one, but for those that only relayed it. Passing
// over too many is the safe mistake: a claim then lasts longer.
func host() (found procid.Process) {
	for process := range procid.Ancestors {
		name := process.Name()
		if found = process; !slices.Contains(wrappers, name) && (!slices.Contains(shells, name) || !process.Relays("CLAUDE_PROJECT_DIR")) {
			break
		}
	}
	return found
}

// Host is for a program that the agent itself has started: a hook, which names a
// session, or an MCP server, which cannot. Ask again for each use, since an agent
// may begin a new session at any time.
func Host(session string) Identity {
	id, process := FromEnvironment(), host()
	if id.Lease != "" {
		return id
	}
	if id.PID = process.PID; id.Owner != "" {
		return id
	}
	fresh := "claude-" + session
	if session == "" {
		machine, _ := os.Hostname() // without one, the pid must do
		fresh = fmt.Sprintf("%s@%s:%d", cmp.Or(process.Name(), "agent"), machine, process.PID)
	}
	id.Owner = recordOf(process).enter(session, fresh)
	return id
}

// Enclosing is for a command that an agent may have run, at any depth. It is empty outside all agents.
func Enclosing() Identity {
	if id := FromEnvironment(); id.Known() {
		return id
	}
	for process := range procid.Ancestors {
		if owner := recordOf(process).current(); owner != "" {
			return Identity{Owner: owner, PID: process.PID}
		}
	}
	return Identity{}
}

// Claim claims names until the agent's process ends, or it has been idle for limits.ClaimTTL.
func (id Identity) Claim(ctx context.Context, c *client.Client, names []string, reason string, wait time.Duration) (api.Fence, error) {
	options := client.ClaimOptions{Owner: id.Owner, Lease: id.Lease, PID: id.PID, Names: names, Reason: reason, Wait: wait}
	if id.Lease == "" {
		options.TTL = limits.ClaimTTL
	}
	fence, err := c.Claim(ctx, options)
	if options.PID != 0 && errors.Is(err, api.CodeInvalid) { // a node on another machine cannot watch the process
		options.PID = 0
		return c.Claim(ctx, options)
	}
	return fence, err
}

// Release gives back the agent's claims on names or, with none, all of them.
func (id Identity) Release(ctx context.Context, c *client.Client, names []string) ([]api.Lock, error) {
	return c.Unclaim(ctx, api.UnclaimRequest{Owner: id.Owner, Lease: id.Lease, Names: names})
}
