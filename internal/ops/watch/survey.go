package watch

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
)

const stateFormat = 1

// state is what one round leaves for the next, whichever server does it.
type state struct {
	Format int       `json:"format"`
	Round  int64     `json:"round"`
	At     time.Time `json:"at"`
	Alerts []Alert   `json:"alerts"`
	// Scopes is by what is looked at in one go, such as "store sensors".
	Scopes map[string]*scope `json:"scopes"`
}

// scope is what is remembered of one store, list or server of Redis.
type scope struct {
	Found    findings  `json:"found,omitempty"`
	Readings []reading `json:"readings,omitempty"`

	// Identity is that of the store, list or graph, and Lost is set while it is missing.
	Identity string `json:"identity,omitempty"`
	Lost     bool   `json:"lost,omitempty"`

	Writes   rate               `json:"writes,omitzero"`
	Refusals map[string]streak  `json:"refusals,omitempty"`
	Readers  map[string]chase   `json:"readers,omitempty"`
	Feeds    map[string]rhythm  `json:"feeds,omitempty"`
	Renewals map[string]renewal `json:"renewals,omitempty"`
	Memory   growth             `json:"memory,omitzero"`
	Cursor   uint64             `json:"cursor,omitempty"`
	Largest  []key              `json:"largest,omitempty"`

	// before is what the last round found.
	before findings
}

func parseState(stored string) (s state, err error) {
	if stored == "" {
		return state{Format: stateFormat, Scopes: map[string]*scope{}}, nil
	} else if err := json.Unmarshal([]byte(stored), &s); err != nil || s.Format != stateFormat || s.Scopes == nil {
		return s, fault.Damagedf("this version cannot read the watcher's state; upgrade, or delete that key to start afresh")
	}
	return s, nil
}

// round is one look at everything.
type round struct {
	*Watcher
	state
}

// survey does a round if one is due, and otherwise learns of another server's.
func (w *Watcher) survey(ctx context.Context) error {
	stored, err := w.ledger.load(ctx)
	if err != nil {
		return err
	}
	// After a flush or a failover, the alerts that were announced must still end.
	basis := stored
	if seen := w.shared.Load(); seen.round > stored.round {
		basis = *seen
	}
	r := round{Watcher: w}
	if r.state, err = parseState(basis.state); err != nil {
		return err
	}
	w.shared.Store(&basis)
	if !r.recall() {
		w.recalled = nil
	}
	if age := w.now().Sub(r.At); age >= 0 && age < w.Every*9/10 && w.recalled == nil {
		return nil
	}
	r.state.Round, r.At = r.state.Round+1, w.now()
	r.lookAtStores(ctx)
	r.lookAtLists(ctx)
	r.lookAtGraphs(ctx)
	r.lookAtServers(ctx)
	r.look(ctx, "upkeep", r.lookAtUpkeep)
	r.look(ctx, "backups", r.lookAtBackups)
	r.look(ctx, "rules", r.lookAtRules)
	return r.commit(ctx, stored)
}

func (r *round) commit(ctx context.Context, over version) error {
	var found findings
	for _, s := range r.Scopes {
		found = append(found, s.Found...)
	}
	var events []Event
	r.Alerts, events = reconcile(r.Alerts, found, r.At)
	departed, orphaned, err := r.departures(ctx)
	if err != nil {
		return err
	}
	events = append(events, orphaned...)
	encoded, err := json.Marshal(r.state)
	if err != nil {
		return err
	}
	next := version{round: r.state.Round, state: string(encoded)}
	won, err := r.ledger.commit(ctx, over, next, events, departed)
	if err != nil {
		return err
	}
	if !won {
		return r.learnLatest(ctx)
	}
	r.shared.Store(&next)
	r.recalled = nil
	r.log(events)
	r.note(ctx, "keep its history", r.within(ctx, r.keepHistory))
	return nil
}

// learnLatest reads the round that another server has stored first. After a flush, an
// earlier one would take a store that has since been dropped for lost.
func (w *Watcher) learnLatest(ctx context.Context) error {
	stored, err := w.ledger.load(ctx)
	if err != nil || stored.round < w.shared.Load().round {
		return err
	}
	if _, err := parseState(stored.state); err != nil {
		return err
	}
	w.shared.Store(&stored)
	return nil
}

// look has do fill in a scope's findings and readings afresh. If it cannot, the old
// findings stand: not knowing is no reason for an alert to end.
func (r *round) look(ctx context.Context, name string, do func(context.Context, *scope) error) {
	s := r.Scopes[name]
	if s == nil {
		s = &scope{}
	}
	s.before, s.Found, s.Readings, r.Scopes[name] = s.Found, nil, nil, s
	err := r.within(ctx, func(ctx context.Context) error { return do(ctx, s) })
	switch {
	case errors.Is(err, fault.ErrNotFound):
		delete(r.Scopes, name)
		err = nil
	case errors.Is(err, fault.ErrDamaged):
		s.Found = slices.DeleteFunc(s.before, func(a Alert) bool { return a.Kind == Damage })
		s.Found.raise(Damage, name, "%v", err)
		err = nil
	case err != nil:
		s.Found = s.before
	}
	r.note(ctx, "look at "+name, err)
}

// lookAtEach looks at the family's names, and at those that it had before: one that has
// vanished without being dropped is damage.
func (r *round) lookAtEach(ctx context.Context, f family) {
	var names []string
	r.note(ctx, "name each "+f.noun, r.within(ctx, func(ctx context.Context) (err error) {
		names, err = f.names(ctx)
		return err
	}))
	for known := range maps.Keys(r.Scopes) {
		if name, ok := strings.CutPrefix(known, f.noun+" "); ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		r.look(ctx, f.noun+" "+name, func(ctx context.Context, s *scope) error { return r.lookAtOne(ctx, f, name, s) })
	}
}

// countWrites follows a counter of what noun names.
func (r *round) countWrites(s *scope, subject, noun string, count int64) (perSecond float64) {
	perSecond = s.Writes.advance(count, r.At)
	if usual := s.Writes.Usual; usual > 0 {
		now := s.Writes.present()
		s.Found.raise(WriteRate, subject, "%s a second are up %.0f%%, from %s to %s; find the senders that changed, or plan for the new rate",
			noun, 100*(now/usual-1), figure(usual), figure(now))
	}
	return perSecond
}
