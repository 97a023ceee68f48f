package membership

import (
	"context"
	"reflect"
	"slices"
	"sync"

	"meshd/internal/base/retry"
	"meshd/internal/node/transport"
	"meshd/internal/state"
)

// followNews keeps what depends on the roster and on gossip up to date.
func (s *Service) followNews() {
	saving, stopSaving := context.WithCancel(s.ctx)
	var saver sync.WaitGroup
	saver.Go(func() { s.keepSaved(saving) })
	gone := s.followUntilGone()
	stopSaving()
	saver.Wait() // or it could write again what depart erases
	if gone {
		self, _ := s.roster.Load().find(s.Self.ID)
		s.depart(self)
	}
}

func (s *Service) followUntilGone() (gone bool) {
	journal := reporter{logger: s.Logger, troubles: map[trouble]*spell{}}
	var gossipers []transport.NodeID
	for known := -1; ; {
		news, stirred := s.news.next(), s.Log.Stirred()
		roster := s.roster.Load()
		members := s.followed(roster)
		s.refreshContacts(members)
		overdue := journal.update(s.Status(), members)
		if len(roster.Members) > known || !slices.Equal(roster.Gossipers, gossipers) {
			known, gossipers = len(roster.Members), roster.Gossipers
			s.gossip.Look()
		}
		if self, _ := roster.find(s.Self.ID); self.Standing == state.Gone {
			return true
		}
		_ = retry.Sleep(s.ctx, roster.gap(readGapPerMember), nil) // the select checks ctx
		select {
		case <-news:
		case <-stirred:
		case <-overdue:
		case <-s.Transport.Expelled():
			if !s.leaving.Load() { // only the roster can say whether it left or was removed
				_ = retry.Sleep(s.ctx, roster.offerTime(), news)
			}
			return true
		case reason := <-s.Transport.Outcast():
			s.Quit(reason)
		case <-s.ctx.Done():
			return false
		}
	}
}

// keepSaved saves once more when ctx ends.
func (s *Service) keepSaved(ctx context.Context) {
	var saved *Roster
	for {
		news, ended := s.news.next(), ctx.Err() != nil
		roster := s.roster.Load().withAddrs(s.Transport)
		if lasting := roster.lasting(); !reflect.DeepEqual(lasting, saved) {
			s.save(roster)
			saved = lasting
		}
		if ended {
			return
		}
		_ = retry.Sleep(ctx, roster.gap(saveGapPerMember), nil) // the select checks ctx
		select {
		case <-news:
		case <-ctx.Done():
		}
	}
}

// save only helps the next start find the others, so a failure is not fatal.
func (s *Service) save(roster *Roster) {
	if err := roster.save(s.Dir); err != nil {
		s.Logger.Warn("cannot save the list of members", "error", err)
	}
	if err := s.Notebook.write(s.Transport.Self(), roster); err != nil {
		s.Logger.Warn("cannot remember this folder's peers", "error", err)
	}
}
