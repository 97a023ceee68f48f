package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"meshd/api"
	"meshd/client"
)

func newDLQCommand(g *globals) *cobra.Command {
	list := &cobra.Command{
		Use:     "list",
		Short:   "List the dead letters, oldest first",
		Long:    "With --json each comes whole: payload, attempts, stderr, checkpoint, parents and trace.",
		Example: "  meshd dlq list\n  meshd dlq list --json | jq -r '.[].attempts[-1].stderr'",
		Args:    cobra.NoArgs,
		RunE: g.withClient(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			heading := []string{"ID", "NEEDS", "ATTEMPTS", "DEAD FOR", "LAST ERROR", "PAYLOAD"}
			return g.printTasks(cmd, c.DeadLetters(cmd.Context()), "No dead letters.", heading, func(task api.Task) []string {
				last := lastAttempt(task)
				return []string{
					string(task.ID), orDash(commas(task.Needs)), fmt.Sprint(last.Number), age(task.Ended),
					preview(cmp.Or(last.Error, task.Why), ""), preview(task.Payload, task.PayloadEncoding),
				}
			})
		}),
	}
	retry := &cobra.Command{
		Use:     "retry ID...",
		Short:   "Revive dead tasks, which frees those that come after them",
		Example: `  meshd dlq retry "$id"`,
		Args:    someTaskIDs,
		RunE:    g.forEachTask((*client.Client).Revive),
	}
	drop := &cobra.Command{
		Use:     "drop ID...",
		Short:   "Give dead tasks up for good",
		Example: `  meshd dlq drop "$id"`,
		Args:    someTaskIDs,
		RunE:    g.forEachTask((*client.Client).Drop),
	}
	return group("dlq", "Look after the dead-letter queue: tasks that have failed for good", list, retry, drop)
}
