package peer

import (
	"cmp"
	"context"
	"slices"

	"meshd/api"
	"meshd/clock"
	"meshd/consensus"
	"meshd/internal/base/meshversion"
	"meshd/internal/base/version"
	"meshd/internal/flow/runner"
	"meshd/internal/flow/ticker"
	"meshd/internal/mesh/backup"
	"meshd/internal/mesh/files"
	"meshd/internal/mesh/membership"
	"meshd/internal/node/auth"
	"meshd/internal/node/datadir"
	"meshd/internal/node/transport"
	"meshd/internal/scheduler"
	"meshd/internal/server"
	"meshd/internal/server/pidlease"
	"meshd/internal/solve"
	"meshd/internal/state"
	"meshd/internal/telemetry/metrics"
	"meshd/internal/telemetry/otlp"
)

func (n *Node) start(ctx context.Context) error {
	if err := n.open(ctx); err != nil {
		return err
	}
	roster, err := n.findMesh(ctx)
	if err != nil {
		return err
	}
	if err := n.enterMesh(); err != nil {
		return err
	}
	if err := n.serve(ctx, roster); err != nil {
		return err
	}
	return context.Cause(n.quit)
}

// open takes the port and the folder. Only an invited node writes to the folder.
func (n *Node) open(ctx context.Context) error {
	certificate, err := n.config.certificate()
	if err != nil {
		return err
	}
	port, err := transport.Bind(n.config.Seams.Net(), n.config.Listen, n.config.Advertise)
	if err != nil {
		return err
	}
	n.port, n.closers = port, append(n.closers, port.Close)
	path, err := n.config.dataDir(port.Number)
	if err != nil {
		return err
	}
	if n.dir, err = datadir.Open(path); err != nil {
		return err
	}
	n.closers = append(n.closers, n.dir.Close)
	if err := n.identify(port.Number); err != nil {
		return err
	}
	keys, err := n.openKeyring(ctx)
	if err != nil {
		return err
	}
	n.transport = transport.New(transport.Config{
		ID: n.identity.ID, Keys: keys, Certificate: certificate, Clock: &n.clock, Port: port, Observe: n.config.Seams.Observe, Logger: n.config.Logger,
		Build: meshversion.Build{Name: version.String(), Oldest: meshversion.Oldest, Newest: cmp.Or(n.config.Seams.NewestVersion, meshversion.Newest)},
	})
	n.closers = append(n.closers, n.transport.Close)
	n.server = server.Start(n.transport, n.config.Logger)
	n.closers = append(n.closers, n.server.CloseServices)
	return nil
}

func (n *Node) identify(port int) (err error) {
	if n.identity, err = n.dir.Identity(); err != nil {
		return err
	}
	if n.identity.ID == "" {
		n.identity.ID = transport.NewID[transport.NodeID]()
	}
	n.identity.Key = cmp.Or(n.identity.Key, auth.NewMemberKey())
	n.identity.Name = cmp.Or(n.identity.Name, n.config.Name, defaultName(port))
	if n.config.Name != "" && n.config.Name != n.identity.Name {
		return api.Errorf(api.CodeInvalid, "data folder %s belongs to node %s, not %s; drop --name, or choose another folder with --data",
			n.dir.Path, n.identity.Name, n.config.Name)
	}
	// Even a greeting must not carry a time from before the last run ended.
	stored, err := n.dir.StoredClock()
	n.clock.Receive(stored)
	return err
}

func (n *Node) self() state.Member {
	return state.Member{ID: n.identity.ID, Name: n.identity.Name, Labels: n.config.sortedLabels(), NoVote: n.config.NoVote, Key: n.identity.Key.Public()}
}

// findMesh resumes, joins or founds.
func (n *Node) findMesh(ctx context.Context) (roster *membership.Roster, err error) {
	entry := membership.Entry{
		Transport: n.transport, Self: n.self(), Seeds: n.config.Join,
		Notebook: n.config.notebook(n.dir.Path), Logger: n.config.Logger,
	}
	if n.identity.Mesh != "" {
		return entry.Resume(ctx, n.dir, n.identity.Mesh)
	}
	if n.identity.Mesh, roster, err = entry.Find(ctx); err != nil {
		return nil, err
	}
	n.identity.Stage = datadir.Joining
	if n.identity.Mesh == "" {
		if n.config.NoVote {
			return nil, api.Errorf(api.CodeInvalid, "a node that founds a mesh has to vote; drop --no-vote, or add --join")
		}
		n.identity.Mesh, n.identity.Stage = transport.NewID[transport.MeshID](), datadir.Founding
	}
	return roster, n.dir.SetIdentity(n.identity)
}

// enterMesh opens the log, and lets the other members in.
func (n *Node) enterMesh() (err error) {
	if err := n.dir.DiscardFalseStart(n.identity); err != nil {
		return err
	}
	n.machine = state.NewMachine()
	n.machine.AfterCommand = n.config.Seams.AfterCommand
	n.log, err = consensus.Open(consensus.Config{
		Dir: n.dir.Path, Transport: n.transport, Machine: n.machine, Logger: n.config.Logger,
		Found: n.identity.Stage == datadir.Founding, Fail: n.quitWith, Seams: n.config.Seams, HasRisen: n.dir.HasRisen,
	})
	if err != nil {
		return err
	}
	n.closers = append(n.closers, func() { n.closeErr = n.log.Close() })
	n.clock.Persist(func(ceiling clock.Time) {
		if err := datadir.Write(n.dir, datadir.ClockFile, ceiling); err != nil {
			n.quitWith(err)
		}
	})
	n.identity.Stage = datadir.Member
	if err := context.Cause(n.quit); err != nil {
		return err
	}
	if err := n.dir.SetIdentity(n.identity); err != nil {
		return err
	}
	n.transport.Enter(n.identity.Mesh)
	return nil
}

func (n *Node) serve(ctx context.Context, roster *membership.Roster) (err error) {
	started := make(chan struct{}) // membership uses the store before it has returned itself
	store := state.NewStore(n.log, func(ctx context.Context, needed meshversion.Version) error {
		select {
		case <-started:
			return n.members.Require(ctx, needed)
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	n.closers = append(n.closers, store.Close)
	n.members, err = membership.Start(membership.Config{
		Self: n.self(), Seeds: n.config.Join, Key: n.identity.Key,
		Roster: roster, Dir: n.dir, Notebook: n.config.notebook(n.dir.Path),
		Transport: n.transport, Log: n.log, Machine: n.machine, Store: store,
		Logger: n.config.Logger, Quit: n.quitWith, MostGossipers: n.config.Seams.MostGossipers,
	})
	if err != nil {
		return err
	}
	close(started)
	n.closers = append(n.closers, n.members.Close)
	solver := solve.New(n.transport.Lane(transport.KindSolver), n.members.Members, n.machine.Version)
	stored := files.Start(files.Config{
		DataDir: n.dir.Path, Transport: n.transport, Log: n.log, Machine: n.machine, Store: store, Members: n.members.Members, Seams: n.config.Seams, Logger: n.config.Logger,
	})
	n.closers = append(n.closers, stored.Close)
	backups := backup.Start(backup.Config{Transport: n.transport, Log: n.log, Machine: n.machine, Store: store, Files: stored, Logger: n.config.Logger})
	n.closers = append(n.closers, backups.Close)
	pidLeases := pidlease.Start(n.identity.ID, store)
	n.closers = append(n.closers, pidLeases.Close)
	binder := state.NewBinder(store, n.machine, n.log)
	placer := scheduler.Start(scheduler.Config{Self: n.identity.ID, Leader: binder, Solver: solver, IsReplica: n.isReplica, Logger: n.config.Logger})
	n.closers = append(n.closers, placer.Close)
	n.closers = append(n.closers, runner.Start(runner.Config{Self: n.identity.ID, Store: store, IsReplica: n.isReplica, Logger: n.config.Logger}).Close)
	n.closers = append(n.closers, ticker.Start(ticker.Config{Machine: n.machine, Store: store, Leads: n.leads, Now: n.config.Seams.Now, Logger: n.config.Logger}))
	spans, err := otlp.Start(store, n.config.Logger)
	if err != nil {
		return err
	}
	n.closers = append(n.closers, spans.Close)
	n.members.AwaitReady(ctx)
	n.server.Ready(server.Parts{
		Members: n.members, Store: store, Solver: solver, Backups: backups, PIDLeases: pidLeases,
		MCP: n.config.serviceAt(n.config.MCP, n.port.Number), A2A: n.config.serviceAt(n.config.A2A, n.port.Number),
		Files: stored, Now: n.config.Seams.Now, Metrics: metrics.New(n.transport, n.members, n.machine, placer),
	})
	return nil
}

func (n *Node) isReplica() bool {
	return slices.Contains(slices.Concat(n.log.Replicas()), n.identity.ID)
}

func (n *Node) leads() bool {
	leading, _ := n.log.Leading()
	return leading != nil
}
