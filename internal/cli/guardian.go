package cli

import (
	"context"

	"github.com/spf13/cobra"

	"meshd/api"
	"meshd/client"
	"meshd/internal/guardian"
)

func newGuardianCommand() *cobra.Command {
	return &cobra.Command{
		Use:    guardian.Subcommand,
		Short:  "Watch over the command of a lock or a worker; started by meshd itself",
		Hidden: true,
		RunE:   func(_ *cobra.Command, args []string) error { return guardian.Serve(args, endGuardedLease) },
	}
}

func endGuardedLease(ctx context.Context, lease guardian.Lease) error {
	c, err := client.New(client.Config{Addrs: lease.Addrs})
	if err != nil {
		return err
	}
	defer c.Close()
	return c.EndLease(ctx, api.LeaseID(lease.ID))
}
