package solve

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"meshd/api"
	"meshd/constraints/pydcop"
	"meshd/internal/base/codec"
	"meshd/internal/base/limits"
	"meshd/internal/base/retry"
	"meshd/internal/node/transport"
)

// attendance is a party's visit to one host, at the party's own node.
type attendance struct {
	service *Service
	guest   guest
	file    *pydcop.Party
	host    transport.NodeID
	seat    *seat
}

var errHostLost = errors.New("the host is lost")

// Agree takes part in an agreement. The request's file never leaves this node.
func (s *Service) Agree(ctx context.Context, request api.AgreeRequest) (api.AgreeResult, error) {
	if err := checkAgreement(request); err != nil {
		return api.AgreeResult{}, err
	}
	timeout := time.Duration(request.TimeoutMillis) * time.Millisecond
	until := time.Now().Add(cmp.Or(timeout, limits.DefaultAgreementWait))
	file, err := pydcop.ReadParty(cmp.Or(request.File, "input"), strings.NewReader(request.Text))
	if err != nil {
		return api.AgreeResult{}, invalid(err)
	}
	if len(file.Owns)+len(file.Uses) > limits.AgreementSize {
		return api.AgreeResult{}, api.Errorf(api.CodeInvalid, "an agreement has at most %d variables and constraints in all", limits.AgreementSize)
	}
	a := attendance{service: s, file: file, guest: guest{
		Agreement: request.Name, Parties: request.Parties, Party: request.Party, Maximises: file.Maximises, Search: cmp.Or(timeout, limits.DefaultSolveTime),
		Owns: digests(request.Name, file.Owns), Uses: digests(request.Name, file.Uses),
	}}
	for {
		a.host, a.guest.Wait = hostOf(s.members(), request.Name), time.Until(until)
		result, err := a.visit(ctx)
		if !errors.Is(err, errHostLost) {
			return result, err
		}
		if err := retry.Sleep(ctx, limits.SolveReportInterval, nil); err != nil {
			return api.AgreeResult{}, err
		}
		if time.Now().After(until) {
			return api.AgreeResult{}, a.failure(breakdown{Code: api.CodeUnavailable, Reason: "the node where the parties are to meet cannot be reached; see `meshd members`"})
		}
	}
}

func checkAgreement(request api.AgreeRequest) error {
	switch {
	case request.Name == "" || request.Party == "" || max(len(request.Name), len(request.Party)) > limits.LabelBytes:
		return api.Errorf(api.CodeInvalid, "an agreement and a party each need a name of 1 to %d bytes", limits.LabelBytes)
	case request.Parties < 1 || request.Parties > limits.Parties:
		return api.Errorf(api.CodeInvalid, "an agreement has 1 to %d parties, not %d", limits.Parties, request.Parties)
	}
	return checkSize(cmp.Or(request.File, "input"), request.Text, request.TimeoutMillis)
}

func digests(agreement string, variables []string) (all []digest) {
	for _, variable := range variables {
		all = append(all, digestOf(agreement, variable))
	}
	return all
}

// hostOf is the same at all nodes that know of the same deaths, and needs no leader.
func hostOf(members []api.Member, agreement string) (host transport.NodeID) {
	var highest digest
	for _, m := range members {
		if rank := digestOf(agreement, m.ID); !hasGone(m) && bytes.Compare(rank[:], highest[:]) > 0 {
			host, highest = transport.NodeID(m.ID), rank
		}
	}
	return host
}

// visit fails with errHostLost only before all have come, when it does no harm to try another host.
func (a *attendance) visit(caller context.Context) (api.AgreeResult, error) {
	_, _ = rand.Read(a.guest.Seat[:]) // never fails
	a.seat = newSeat(a.service.lane, a.guest.Parties)
	if err := a.service.seats.add(a.guest.Seat, a.seat); err != nil {
		return api.AgreeResult{}, err
	}
	defer a.service.seats.remove(a.guest.Seat)
	ctx, leave := context.WithCancel(caller)
	defer leave()
	ended := make(chan error, 1)
	go func() {
		ended <- a.attend(ctx)
		leave()
	}()
	go a.service.watchHost(ctx, a.guest.Agreement, a.host, a.seat, leave)
	result, mistake := a.takePart(ctx)
	if mistake != nil && ctx.Err() == nil {
		_ = a.tellHost(ctx, word{Quit: new(a.excuse(mistake))}) // if this is lost, so is the call
	} else {
		mistake = nil
	}
	if mistake != nil || result.Status != "" {
		defer time.AfterFunc(limits.SolveSilence, leave).Stop()
	}
	switch err := <-ended; {
	case caller.Err() != nil:
		return api.AgreeResult{}, caller.Err()
	case mistake != nil && !errors.As(mistake, new(silence)):
		return api.AgreeResult{}, invalid(mistake)
	case errors.Is(err, errHostLost) && a.seat.met.Load():
		return api.AgreeResult{}, a.failure(a.hostLost())
	case err != nil:
		return api.AgreeResult{}, err
	}
	return result, nil
}

func (a *attendance) attend(ctx context.Context) error {
	outcome, err := methodAttend.Call(ctx, a.service.lane, a.host, a.guest)
	switch {
	case errors.Is(err, api.CodeInvalid):
		return a.failure(breakdown{Code: api.CodeInvalid, Reason: err.Error()})
	case err != nil:
		return errHostLost
	case outcome.Code != "":
		return a.failure(outcome)
	}
	return nil
}

// watchHost leaves a host that has died or, while the parties are still gathering, that others would no longer choose.
func (s *Service) watchHost(ctx context.Context, agreement string, host transport.NodeID, seat *seat, leave func()) {
	for retry.Sleep(ctx, limits.SolveReportInterval, nil) == nil {
		if members := s.members(); isGone(members, host) || !seat.met.Load() && hostOf(members, agreement) != host {
			leave()
		}
	}
}

func (a *attendance) tellHost(ctx context.Context, said word) error {
	return send(ctx, a.service.lane, a.host, methodToHost, a.guest.Seat, codec.MustMarshal(said))
}

// excuse is what the others are told of a mistake. Its own words may quote the file.
func (a *attendance) excuse(mistake error) breakdown {
	if lost, is := errors.AsType[silence](mistake); is {
		return breakdown{Code: api.CodeFailed, Reason: lost.Error()}
	}
	if dispute, is := errors.AsType[pydcop.DomainError](mistake); is {
		owner := a.seat.roster.Parties[a.seat.roster.Loans[slices.Index(a.file.Uses, dispute.Variable)].Party].Party
		return breakdown{
			Code: api.CodeInvalid, Reason: fmt.Sprintf("party %q disagrees with %q about the domain of", a.guest.Party, owner),
			About: []digest{digestOf(a.guest.Agreement, dispute.Variable)},
		}
	}
	return breakdown{Code: api.CodeInvalid, Reason: fmt.Sprintf("party %q has a mistake in its file", a.guest.Party)}
}

func (a *attendance) hostLost() breakdown {
	var there []string
	for _, other := range a.seat.roster.Parties {
		if other.Node == a.host {
			there = append(there, fmt.Sprintf("party %q", other.Party))
		}
	}
	if there == nil {
		return breakdown{Code: api.CodeFailed, Reason: "the node where the parties met is lost; all may try again"}
	}
	return breakdown{Code: api.CodeFailed, Reason: "the node of " + strings.Join(there, " and ") + " is lost"}
}

// failure words a breakdown with the names that this party knows.
func (a *attendance) failure(b breakdown) error {
	const mostNamed = 8
	var named []string
	for _, variable := range slices.Concat(a.file.Owns, a.file.Uses) {
		if len(named) < mostNamed && slices.Contains(b.About, digestOf(a.guest.Agreement, variable)) {
			named = append(named, fmt.Sprintf("%.100q", variable))
		}
	}
	switch {
	case named != nil && len(named) < len(b.About):
		b.Reason += fmt.Sprintf(" %s and %d more", strings.Join(named, ", "), len(b.About)-len(named))
	case named != nil:
		b.Reason += " " + strings.Join(named, ", ")
	case b.About != nil:
		b.Reason += " a variable that this party does not use"
	}
	problem := api.Errorf(b.Code, "agreement %q: %s", a.guest.Agreement, b.Reason)
	problem.PartiesMissing = b.Code == api.CodeBusy // a host says so for no other reason
	return problem
}
