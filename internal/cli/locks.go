package cli

import (
	"fmt"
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
	return &cobra.Command{
		Use:     "locks",
		Short:   "List the locks that are held, oldest first",
		Example: "  meshd locks\n  meshd locks --json",
		Args:    cobra.NoArgs,
		RunE: g.withClient(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			locks, err := c.Locks(cmd.Context())
			switch {
			case err != nil:
				return err
			case g.json:
				return printJSON(cmd.OutOrStdout(), append([]api.Lock{}, locks...))
			case len(locks) == 0:
				fmt.Fprintln(cmd.ErrOrStderr(), "No locks are held.")
				return nil
			}
			return printTable(cmd.OutOrStdout(), lockRows(locks, time.Now()))
		}),
	}
}

func lockRows(locks []api.Lock, now time.Time) [][]string {
	rows := [][]string{{"NAMES", "OWNER", "MODE", "FENCE", "HELD", "WAITERS", "REASON"}}
	for _, lock := range locks {
		names := strings.Join(lock.Names[:min(len(lock.Names), namesInTable)], ", ")
		if more := len(lock.Names) - namesInTable; more > 0 {
			names += fmt.Sprintf(" and %d more", more)
		}
		held := max(0, now.Sub(lock.Since)).Truncate(time.Second) // The leader's clock may be ahead of ours.
		rows = append(rows, []string{
			names, lock.Owner, string(lock.Mode), strconv.FormatUint(uint64(lock.Fence), 10),
			held.String(), strconv.Itoa(lock.Waiters), lock.Reason,
		})
	}
	return rows
}
