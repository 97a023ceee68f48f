package guardian

import (
	"context"
	"os"
	"time"
)

// RunUnheld runs a command under no lease, with this process's files, and leaves what it has
// started in the background. The command gets each signal once, whether that is meant for this
// process, for its group, or for all that an outer guardian covers.
func RunUnheld(command Command) (Result, error) {
	g, err := Start(Stdio{os.Stdin, os.Stdout, os.Stderr})
	if err != nil {
		return Result{}, err
	}
	defer g.Dismiss()
	command.LeavesBackground = true
	return g.Run(command, endless{}, time.Minute, NewRelay())
}

// endless is a Hold that is never lost.
type endless struct{}

func (endless) Deadline() time.Time      { return time.Now().AddDate(100, 0, 0) }
func (endless) Renewed() <-chan struct{} { return nil }
func (endless) Context() context.Context { return context.Background() }
