package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"meshd/client"
)

func newStatusCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		Short:   "Show one node's view of itself and its mesh",
		Long:    "Show one node's view of itself and its mesh. It needs no quorum.",
		Example: "  meshd status\n  meshd status --addr 127.0.0.1:7401 --json",
		Args:    cobra.NoArgs,
		RunE: g.withClient(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			status, err := c.Status(cmd.Context())
			if err != nil {
				return err
			}
			if g.json {
				return printJSON(cmd.OutOrStdout(), status)
			}
			return printTable(cmd.OutOrStdout(), [][]string{
				{"name", status.Name},
				{"id", status.ID},
				{"addr", status.Addr},
				{"mesh", status.Mesh},
				{"role", string(status.Role)},
				{"leader", cmp.Or(status.Leader, "(none)")},
				{"term", fmt.Sprint(status.Term)},
				{"lamport", fmt.Sprint(status.Lamport)},
				{"voters", fmt.Sprint(status.Voters)},
				{"members", fmt.Sprint(status.Members)},
			})
		}),
	}
}
