package cli

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"meshd/api"
	"meshd/client"
)

// namesInTable keeps one lock on many names from widening every row.
const namesInTable = 3

func newLocksCommand(g *globals) *cobra.Command {
	var dot, onlyWaits bool
	cmd := &cobra.Command{
		Use:     "locks",
		Short:   "List the locks that are held, and who waits for whom",
		Example: "  meshd locks\n  meshd locks --waits --json\n  meshd locks --dot | dot -Tsvg >locks.svg",
		Args:    cobra.NoArgs,
		RunE: g.withClient(func(cmd *cobra.Command, c *client.Client, _ []string) (err error) {
			var locks []api.Lock
			var waits []api.Wait
			if !onlyWaits {
				locks, err = c.Locks(cmd.Context())
			}
			if err == nil && (onlyWaits || !g.json) {
				waits, err = c.Waits(cmd.Context())
			}
			switch out := cmd.OutOrStdout(); {
			case err != nil:
				return err
			case g.json && onlyWaits:
				return printJSON(out, waits)
			case g.json:
				return printJSON(out, locks)
			case dot:
				_, err = io.WriteString(out, waitGraph(locks, waits))
			case len(waits) == 0 && onlyWaits:
				fmt.Fprintln(cmd.ErrOrStderr(), "Nobody waits.")
			case len(locks)+len(waits) == 0:
				fmt.Fprintln(cmd.ErrOrStderr(), "No locks are held.")
			default:
				err = printLocks(out, locks, waits)
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&dot, "dot", false, "draw the wait-for graph in Graphviz's language")
	cmd.Flags().BoolVar(&onlyWaits, "waits", false, "list only the requests that wait")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if dot && g.json {
			return api.Errorf(api.CodeInvalid, "--dot and --json are two formats: give only one")
		}
		return nil
	}
	return cmd
}

func printLocks(out io.Writer, locks []api.Lock, waits []api.Wait) error {
	if len(locks) > 0 {
		if err := printTable(out, lockRows(locks)); err != nil || len(waits) == 0 {
			return err
		}
		fmt.Fprintln(out)
	}
	rows := [][]string{{"WAITER", "WANTS", "MODE", "WAITED", "WAITS FOR", "REASON"}}
	for _, wait := range waits {
		var others []string
		for _, blocker := range wait.For {
			if blocker.Fence == 0 {
				blocker.Owner += " (ahead in the queue)"
			}
			others = append(others, blocker.Owner)
		}
		rows = append(rows, []string{wait.Owner, someNames(wait.Names), string(wait.Mode), age(wait.Since), strings.Join(others, ", "), wait.Reason})
	}
	return printTable(out, rows)
}

func lockRows(locks []api.Lock) [][]string {
	rows := [][]string{{"NAMES", "OWNER", "MODE", "FENCE", "HELD", "WAITERS", "REASON"}}
	for _, lock := range locks {
		mode := string(lock.Mode)
		if lock.Slots > 0 {
			mode += fmt.Sprintf(" of %d", lock.Slots)
		}
		rows = append(rows, []string{
			someNames(lock.Names), lock.Owner, mode, fmt.Sprint(lock.Fence), age(lock.Since), strconv.Itoa(lock.Waiters), lock.Reason,
		})
	}
	return rows
}

func someNames(names []string) string {
	text := strings.Join(names[:min(len(names), namesInTable)], ", ")
	if more := len(names) - namesInTable; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}

// age allows for the leader's clock being ahead of ours.
func age(since time.Time) string { return max(0, time.Since(since)).Truncate(time.Second).String() }
