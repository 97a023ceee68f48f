package membership

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"meshd/api"
	"meshd/internal/base/limits"
	"meshd/internal/base/retry"
	"meshd/internal/node/auth"
	"meshd/internal/node/datadir"
	"meshd/internal/node/transport"
	"meshd/internal/state"
)

// Entry is how a starting node finds its mesh. It writes nothing.
type Entry struct {
	Transport *transport.Transport
	Self      state.Member
	Seeds     []string
	Notebook  Notebook
	Logger    *slog.Logger
}

const greetingTime = 2 * time.Second

// greeting is what one address had to say.
type greeting struct {
	addr string
	peer transport.Peer
	err  error
}

// greetAll asks all addresses at once. The channel gives one greeting for each.
func greetAll(ctx context.Context, t *transport.Transport, addrs []string) <-chan greeting {
	greetings := make(chan greeting, len(addrs))
	for _, addr := range addrs {
		go func() {
			ctx, cancel := context.WithTimeout(ctx, greetingTime)
			defer cancel()
			peer, err := t.Greet(ctx, addr)
			greetings <- greeting{addr, peer, err}
		}()
	}
	return greetings
}

// refusal is a reason that no retry will cure: another secret, or another version.
func (g greeting) refusal() error {
	if errors.Is(g.err, auth.ErrWrongSecret) || errors.As(g.err, new(auth.RotatedError)) || errors.Is(g.err, api.CodeInvalid) {
		return fmt.Errorf("cannot join %s: %w", g.addr, g.err)
	}
	return nil
}

// Resume checks the seeds of a node that already belongs to a mesh, and returns
// the roster that it last had. Seeds that do not answer are no obstacle.
func (e Entry) Resume(ctx context.Context, dir *datadir.Dir, mesh transport.MeshID) (*Roster, error) {
	var refusal error
	greetings := greetAll(ctx, e.Transport, e.Seeds)
	for range e.Seeds {
		g := <-greetings
		switch {
		case errors.Is(g.err, transport.ErrRemoved):
			return nil, fmt.Errorf("%w; delete %s to start as a new node", g.err, dir.Path)
		case g.refusal() != nil:
			refusal = g.refusal()
		case g.peer.Mesh != "" && g.peer.Mesh != mesh:
			refusal = api.Errorf(api.CodeDenied,
				"cannot join %s: it belongs to another mesh (%s) than the node in %s (%s); drop --join, or use an empty --data folder", g.addr, g.peer.Mesh, dir.Path, mesh)
		}
	}
	if refusal != nil || !dir.Has(datadir.RosterFile) {
		return new(Roster), refusal
	}
	return loadRoster(dir)
}

// Find gets a node with an empty folder admitted. It returns an empty mesh ID if
// the node is to found one: it has no seeds, and no former peer answers.
func (e Entry) Find(ctx context.Context) (transport.MeshID, *Roster, error) {
	if len(e.Seeds) > 0 {
		return e.join(ctx)
	}
	remembered, err := e.Notebook.read()
	if err != nil {
		return "", nil, err
	}
	greetings := greetAll(ctx, e.Transport, remembered.Addrs)
	for range remembered.Addrs {
		g := <-greetings
		if rotated, is := errors.AsType[auth.RotatedError](g.err); is && transport.MeshID(rotated.Mesh) == remembered.Mesh {
			return "", nil, g.refusal()
		}
		if g.err == nil && g.peer.Mesh == remembered.Mesh {
			e.Logger.Info("the data folder is empty, but its former mesh answers; rejoining as a new node", "seed", g.addr)
			e.Seeds = []string{g.addr}
			return e.join(ctx)
		}
	}
	return "", new(Roster), ctx.Err()
}

// join keeps trying until a seed answers, and then for as long as any request, not counting the wait for its turn.
func (e Entry) join(ctx context.Context) (transport.MeshID, *Roster, error) {
	backoff := retry.Backoff{First: 50 * time.Millisecond, Longest: time.Second}
	// A seed that is late may be greeting a crowd, which has to spread out or none of it gets through.
	crowded := retry.Backoff{First: 2 * time.Second, Longest: 8 * time.Second}
	var unavailableSince time.Time
	for tries := 1; ; tries++ {
		began, pause := time.Now(), &backoff
		seed, err := e.pickSeed(ctx)
		if err != nil {
			return "", nil, err
		}
		var roster *Roster
		if seed.err == nil {
			if roster, err = e.applyInTurn(ctx, seed.peer, &unavailableSince); err == nil {
				e.Transport.Lane(transport.KindJoin).HangUp(seed.peer.ID) // or a seed would keep a connection for every member
				return seed.peer.Mesh, roster, nil
			}
		}
		switch {
		case errors.As(err, new(*api.Error)):
			if unavailableSince = cmp.Or(unavailableSince, began); !errors.Is(err, api.CodeUnavailable) || time.Since(unavailableSince) >= limits.Patience {
				return "", nil, fmt.Errorf("cannot join %s: %w", seed.addr, err)
			}
		case time.Since(began) >= greetingTime:
			pause = &crowded
		}
		if tries == 1 {
			e.Logger.Warn("no seed answers yet; still trying", "seed", seed.addr, "error", cmp.Or(seed.err, err))
		}
		if err := pause.Wait(ctx, nil); err != nil {
			return "", nil, err
		}
	}
}

// pickSeed returns a member's greeting, else a failed one. It refuses seeds that
// disagree about the mesh, since choosing one would be a guess.
func (e Entry) pickSeed(ctx context.Context) (greeting, error) {
	var members, failed []greeting
	greetings := greetAll(ctx, e.Transport, e.Seeds)
	for range e.Seeds {
		switch g := <-greetings; {
		case g.refusal() != nil:
			return g, g.refusal()
		case g.peer.ID == e.Self.ID:
		case g.err != nil:
			failed = append(failed, g)
		case g.peer.Mesh == "":
			failed = append(failed, greeting{addr: g.addr, err: transport.ErrNotReady})
		case len(members) > 0 && members[0].peer.Mesh != g.peer.Mesh:
			return g, api.Errorf(api.CodeDenied, "cannot join both %s and %s: they belong to different meshes; name one mesh in --join", members[0].addr, g.addr)
		default:
			members = append(members, g)
		}
	}
	if ranked := slices.Concat(members, failed); len(ranked) > 0 {
		return ranked[0], nil
	}
	return greeting{}, api.Errorf(api.CodeInvalid, "--join names only this node itself; leave it out to found a mesh")
}

// applyInTurn sets waitedUntil only if it has to wait.
func (e Entry) applyInTurn(ctx context.Context, seed transport.Peer, waitedUntil *time.Time) (*Roster, error) {
	roster, err := e.apply(ctx, seed)
	if errors.Is(err, api.CodeBusy) {
		e.Logger.Info("waiting for a turn to join", "reason", err)
	}
	for backoff := (retry.Backoff{First: 50 * time.Millisecond, Longest: 3 * time.Second}); errors.Is(err, api.CodeBusy); *waitedUntil = time.Now() {
		if err = backoff.Wait(ctx, nil); err == nil {
			roster, err = e.apply(ctx, seed)
		}
	}
	return roster, err
}

func (e Entry) apply(ctx context.Context, seed transport.Peer) (*Roster, error) {
	roster, err := apply.Call(ctx, e.Transport.Lane(transport.KindJoin), seed.ID, application{Member: e.Self, Addr: e.Transport.Self().Addr})
	if err == nil && roster == nil {
		err = errors.New("the seed sent no roster")
	}
	return roster, err
}
