package membership

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"meshd/api"
	"meshd/clock"
	"meshd/internal/base/limits"
	"meshd/internal/base/retry"
	"meshd/internal/node/auth"
	"meshd/internal/node/transport"
	"meshd/internal/state"
)

// handOver brings a member up to a history and, if Sealed is set, gives it the next secret.
type handOver struct {
	History auth.History     `msgpack:"h,omitempty"`
	Began   clock.Time       `msgpack:"b,omitempty"`
	Next    auth.Fingerprint `msgpack:"n,omitempty"`
	Sealed  []byte           `msgpack:"s,omitempty"`
}

// handOverSecret is answered with the name of the member's current secret.
const handOverSecret transport.Method[handOver, auth.Fingerprint] = "secret.hand-over"

func (s *Service) serveRotation() {
	keys := s.Transport.Keys()
	handOverSecret.Handle(s.lane, func(_ context.Context, _ transport.NodeID, h handOver) (auth.Fingerprint, error) {
		err := keys.Follow(h.History)
		if err == nil && h.Sealed != nil && keys.Root().Fingerprint() != h.Next { // a retry may have finished meanwhile
			err = keys.Prepare(h.Sealed, s.Key, string(s.Transport.Self().Mesh), h.Began)
		}
		return keys.Root().Fingerprint(), err
	})
}

// Rotate makes next the mesh's secret. Each member that answers stores it beside the old one, and then one
// entry retires the old. So after a crash either has a quorum, and calling Rotate again does what is left.
func (s *Service) Rotate(ctx context.Context, next auth.Secret) (api.Rotation, error) {
	s.rotating.Lock()
	defer s.rotating.Unlock()
	s.awaitKeys(ctx)
	beginning, cancel := context.WithTimeout(ctx, limits.Patience)
	defer cancel()
	rotation, err := s.Store.BeginRotation(beginning, next.Fingerprint())
	if err != nil {
		return api.Rotation{}, err
	}
	// From here it outlasts its caller, whose token it is about to end.
	ctx, cancel = context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()

	members := slices.DeleteFunc(slices.Clone(rotation.Members), func(m state.Member) bool { return m.Standing != state.Active })
	history, missed := rotation.History, map[transport.NodeID]error{}
	if history.Newest() != next.Fingerprint() {
		if history, err = s.replaceSecret(ctx, rotation, members, next, missed); err != nil {
			return api.Rotation{}, err
		}
	}
	if err := s.Transport.Keys().Follow(history); err != nil {
		return api.Rotation{}, err
	}
	if s.Transport.Keys().Root() != next.Token() { // it has been replaced by hand since
		return api.Rotation{}, state.ErrSecretReused
	}
	s.callAll(ctx, members, missed, func(ctx context.Context, m state.Member) error {
		current, err := handOverSecret.Call(ctx, s.lane, m.ID, handOver{History: history})
		if err == nil && current != next.Fingerprint() {
			return api.Errorf(api.CodeConflict, "it has another secret")
		}
		return err
	})
	return reportRotation(history, members, missed), nil
}

// awaitKeys waits for members that have only just seen the mesh version rise.
func (s *Service) awaitKeys(ctx context.Context) {
	lacksKey := func(m state.Member) bool { return m.Standing == state.Active && m.Key == "" && s.alive(m.ID) }
	s.awaitNews(ctx, limits.HandOverTime, func() bool { return !slices.ContainsFunc(s.roster.Load().Members, lacksKey) })
}

// replaceSecret hands next to the members, and commits it if enough of them have it.
func (s *Service) replaceSecret(ctx context.Context, rotation state.Rotation, members []state.Member, next auth.Secret, missed map[transport.NodeID]error) (auth.History, error) {
	if err := s.Transport.Keys().Follow(rotation.History); err != nil {
		return nil, err
	}
	keys, _ := s.Transport.Keys().Keys()
	if keys.History.Newest() == next.Fingerprint() {
		return keys.History, nil
	}
	if keys.Current == next {
		return nil, api.Errorf(api.CodeInvalid, "that is the mesh's secret already; choose a new one")
	}
	retires, err := keys.Current.RetireFor(next, string(s.Transport.Self().Mesh))
	if err != nil {
		return nil, err
	}
	s.callAll(ctx, members, missed, func(ctx context.Context, m state.Member) error {
		sealed, err := keys.Current.SealSuccessor(next, m.Key)
		if err == nil {
			_, err = handOverSecret.Call(ctx, s.lane, m.ID, handOver{History: rotation.History, Began: rotation.Began, Next: retires.New, Sealed: sealed})
		}
		return err
	})
	if err := s.checkQuorumHas(members, missed); err != nil {
		return nil, err
	}
	var names []string
	for _, m := range members {
		if missed[m.ID] != nil {
			names = append(names, m.Name)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, limits.Patience)
	defer cancel()
	return s.Store.CommitRotation(ctx, rotation, retires, names)
}

// checkQuorumHas refuses a rotation that would stop the mesh, or this node.
func (s *Service) checkQuorumHas(members []state.Member, missed map[transport.NodeID]error) error {
	roster := s.roster.Load()
	var lacking []string
	for _, id := range roster.Voters {
		voter, _ := roster.find(id)
		if _, asked := state.FindMember(members, string(id)); !asked {
			lacking = append(lacking, voter.Name+" (it is joining or leaving)")
		} else if missed[id] != nil {
			lacking = append(lacking, voter.Name+" ("+missed[id].Error()+")")
		}
	}
	switch {
	case 2*len(lacking) >= len(roster.Voters):
		return api.Errorf(api.CodeConflict,
			"the secret is unchanged, since too many voters did not take the new one: %s; put that right, and rotate again", strings.Join(lacking, ", "))
	case missed[s.Self.ID] != nil:
		return api.Errorf(api.CodeConflict, "the secret is unchanged, since %s did not take the new one (%v); ask another node", s.Self.Name, missed[s.Self.ID])
	}
	return nil
}

// callAll calls each member that has not been missed yet, and adds those with which it fails.
func (s *Service) callAll(ctx context.Context, members []state.Member, missed map[transport.NodeID]error, call func(context.Context, state.Member) error) {
	failures := make([]error, len(members))
	var calling errgroup.Group
	calling.SetLimit(greetingsAtOnce)
	for i, m := range members {
		if failures[i] = missed[m.ID]; failures[i] == nil {
			calling.Go(func() error {
				failures[i] = s.insist(ctx, m, call)
				return nil
			})
		}
	}
	_ = calling.Wait() // each failure has its own place
	for i, m := range members {
		missed[m.ID] = failures[i]
	}
}

var errNoAnswer = errors.New("it does not answer")

// insist tries again while a member is thought alive, since a rotation breaks links. One that is not gets one try.
func (s *Service) insist(ctx context.Context, m state.Member, call func(context.Context, state.Member) error) error {
	ctx, cancel := context.WithTimeout(ctx, limits.HandOverTime)
	defer cancel()
	backoff := retry.Backoff{First: 5 * time.Millisecond, Longest: 200 * time.Millisecond}
	for {
		err := call(ctx, m)
		if _, answered := errors.AsType[*api.Error](err); err == nil || answered && !errors.Is(err, api.CodeUnavailable) {
			return err
		}
		if !s.alive(m.ID) || backoff.Wait(ctx, nil) != nil {
			return errNoAnswer
		}
	}
}

func reportRotation(history auth.History, members []state.Member, missed map[transport.NodeID]error) api.Rotation {
	report := api.Rotation{Retired: string(history[len(history)-1].Old), Members: []string{}, Missed: []api.MissedMember{}}
	slices.SortFunc(members, func(a, b state.Member) int { return strings.Compare(a.Name, b.Name) })
	for _, m := range members {
		if err := missed[m.ID]; err != nil {
			report.Missed = append(report.Missed, api.MissedMember{Name: m.Name, Reason: err.Error()})
		} else {
			report.Members = append(report.Members, m.Name)
		}
	}
	return report
}
