package shard

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/series/catalog"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/logentry"
	"github.com/redoubt/redoubt/internal/series/point"
)

// A migration copies each of the origin's shards in order of ref and time, and replays its log
// meanwhile. All its state is in the target.
//
//  1. What lies before a shard's place has been copied, and includes just the entries up to
//     the place's. Later entries are replayed for that, and left to the copy for the rest.
//  2. A portion is read under the origin's lease, so it is as of one entry. The replay is
//     brought to that entry before the place moves past the portion.
//  3. A portion replaces whatever the target has there, so it can be stored twice.
//  4. Each of the target's shards notes the last entry that it has had, as it takes it.
//  5. Only the latest run can change the target.

// Migration is one run of that. It is not for concurrent use, nor for use after an error.
type Migration struct {
	Migrated
	from, to *Set
	run      string
	shards   []*migrating
	// heldAt is when this run last held the target's sweeps, and released is set once it has let them go.
	heldAt   time.Time
	released bool
	// unfolded counts the points that have been replayed since the target was last folded.
	unfolded int
}

// Migrated is what a run has done.
type Migrated struct {
	// Series and Points were copied, and Replayed and Deletes came from the log.
	Series, Points, Replayed, Deletes int64
	// Gaps counts the times that a shard had to be copied again.
	Gaps int
}

// migrating is one of the origin's shards.
type migrating struct {
	*Shard
	place
	// taken is the last of its entries that each of the target's shards has had.
	taken []uint64
	// For a keyed store, target changes the shard of the same index, which has the keys of the pages copied.
	target *Transactor
	copied []*catalog.Page
}

// place is stored as JSON.
type place struct {
	// Copy tells this copy of the shard from earlier ones. It is empty before one has begun.
	Copy string `json:"copy"`
	// Entry and Token are of the last entry that has been replayed, and Bypassed is the marker's.
	Entry    uint64 `json:"entry"`
	Token    string `json:"token"`
	Bypassed string `json:"bypassed"`
	// The copy goes on with the series Ref at the time From, unless it is Complete.
	Ref      uint32 `json:"ref"`
	From     int64  `json:"from"`
	Complete bool   `json:"complete"`
	// Ahead and AheadToken are of an entry up to which removed keys may have left the target.
	Ahead      uint64 `json:"ahead,omitzero"`
	AheadToken string `json:"ahead_token,omitzero"`
}

func (p *place) isPast(ref uint32, time int64) bool {
	return p.Complete || ref < p.Ref || ref == p.Ref && time < p.From
}

// gap says why the log cannot bring a shard's copy up to date.
type gap string

func (g gap) Error() string { return string(g) }

var placeScript = script(redisx.Frees, "place")

// MigrateFrom begins a run, which takes over from any other.
func (set *Set) MigrateFrom(ctx context.Context, from *Set) (*Migration, error) {
	m := &Migration{from: from, to: set, run: redisx.NewToken()}
	if err := m.checkTarget(ctx); err != nil {
		return nil, err
	}
	states := make([]map[string]string, set.Len())
	err := set.eachInTurn(func(s *Shard) error {
		return s.withFolded(ctx, func(c *compactor) error {
			c.lease.do("HSET", c.keys.origin(), "identity", from.Identity, "run", m.run)
			return nil
		})
	})
	for i := 0; i < len(states) && err == nil; i++ {
		states[i], err = m.readState(ctx, set.shards[i])
	}
	if err != nil {
		return nil, err
	}
	for _, s := range from.shards {
		g := &migrating{Shard: s, taken: make([]uint64, set.Len())}
		if err := json.Unmarshal([]byte(cmp.Or(states[0][g.field("place")], "{}")), &g.place); err != nil {
			return nil, set.shards[0].damaged(set.shards[0].keys.origin(), err)
		}
		for i, state := range states {
			_, _ = fmt.Sscanf(state[g.field("taken")], g.Copy+" %d", &g.taken[i]) // An earlier copy's note does not match.
		}
		m.shards = append(m.shards, g)
	}
	return m, nil
}

func (g *migrating) field(name string) string { return name + ":" + strconv.Itoa(g.index) }

func (m *Migration) checkTarget(ctx context.Context) error {
	state, err := m.to.readHash(ctx, m.to.shards[0].keys.origin())
	if err != nil || state["identity"] == m.from.Identity {
		return err
	}
	ids, err := m.to.Select(ctx, labels.Selector{})
	if err == nil && len(ids) > 0 {
		return fault.Newf(fault.ErrConflict, "store %s has series that did not come from this origin; migrate into a new store", m.to.Store)
	}
	return err
}

var errTakenOver = fault.Newf(fault.ErrConflict, "another run of this migration has taken over; leave it to that one")

func (m *Migration) readState(ctx context.Context, s *Shard) (map[string]string, error) {
	state, err := m.to.readHash(ctx, s.keys.origin())
	if err == nil && state["run"] != m.run {
		return nil, errTakenOver
	}
	return state, err
}

func (m *Migration) hasOwnEntries(ctx context.Context, s *Shard, last uint64) (bool, error) {
	state, err := m.readState(ctx, s)
	replayed, _ := strconv.ParseUint(state["entries"], 10, 64)
	return last > replayed, err
}

// checkUnwritten refuses to copy into a shard whose log has had more than the replay's entries.
func (m *Migration) checkUnwritten(ctx context.Context, c *compactor) error {
	written, err := m.hasOwnEntries(ctx, c.Shard, c.lease.at.entry)
	if err == nil && written {
		return fault.Newf(fault.ErrConflict, "store %s has had writes of its own, which copying the origin would replace; "+
			"migrate into a new store, and write to it only once that has caught up", c.Store)
	}
	return err
}

func (m *Migration) savePlace(ctx context.Context, g *migrating, next place) error {
	stored, _ := json.Marshal(next) // It has only strings and numbers.
	_, err := m.to.changeEach(ctx, m.to.shards[:1], func(s *Shard) *redisx.Call {
		return s.call(placeScript, []string{s.keys.origin()}, m.run, g.field("place"), stored)
	})
	if err == nil {
		g.place = next
	}
	return err
}

// Step copies a portion of each shard, or replays all that its log has. It reports whether the
// target now has everything that the origin had acknowledged before the call.
func (m *Migration) Step(ctx context.Context) (caughtUp bool, err error) {
	if err := m.holdWhileCopying(ctx); err != nil {
		return false, err
	}
	caughtUp = true
	for _, g := range m.shards {
		caughtUp = caughtUp && g.Complete
		switch {
		case g.Copy == "":
			err = m.beginCopy(ctx, g)
		case !g.Complete:
			err = m.copyPortion(ctx, g)
		default:
			err = m.catchUp(ctx, g)
		}
		if why, found := errors.AsType[gap](err); found {
			m.to.Logger.Warn("a migration is copying a shard again, so as to leave no gap", "store", m.from.Store, "shard", g.index, "reason", why)
			caughtUp, m.Gaps = false, m.Gaps+1
			err = m.savePlace(ctx, g, place{})
		}
		if errors.Is(err, errTaken) {
			return false, errTakenOver
		}
		if err != nil {
			return false, err
		}
	}
	return caughtUp, nil
}

// holdWhileCopying keeps the target from expiring a series of which it has only a part.
func (m *Migration) holdWhileCopying(ctx context.Context) error {
	const name, term = "migrate from origin", 24 * time.Hour
	copying := slices.ContainsFunc(m.shards, func(g *migrating) bool { return !g.Complete })
	switch {
	case copying && time.Since(m.heldAt) > term/24:
		m.heldAt, m.released = time.Now(), false
		return m.to.Hold(ctx, name, term)
	case !copying && !m.released:
		m.heldAt, m.released = time.Time{}, true
		return m.to.Hold(ctx, name, 0)
	}
	return nil
}

// beginCopy empties the target of the shard's series, and places the copy at the log's end.
func (m *Migration) beginCopy(ctx context.Context, g *migrating) error {
	clear(g.taken)
	if m.from.Keyed {
		g.copied = nil
		if err := m.checkKeysUnwritten(ctx, g); err != nil {
			return err
		}
	}
	ids, err := m.to.Select(ctx, labels.Selector{})
	if err != nil {
		return err
	}
	ids = slices.DeleteFunc(ids, func(id labels.ID) bool { return m.from.ShardOf(id) != g.index })
	if len(ids) > 0 {
		err := m.to.eachInTurn(func(s *Shard) error {
			return s.withFolded(ctx, func(c *compactor) error { return m.checkUnwritten(ctx, c) })
		})
		if err != nil {
			return err
		}
	}
	for some := range slices.Chunk(ids, logentry.MaxLen) {
		if err := m.append(ctx, g, m.to.deleteAll(some), 0); err != nil {
			return err
		}
	}
	var next place
	err = g.withFolded(ctx, func(c *compactor) error {
		end, err := m.keepLog(ctx, g, c.lease.at.entry)
		next = place{Copy: redisx.NewToken(), Entry: c.lease.at.entry, Token: c.lease.at.token, Bypassed: end.bypassed, From: point.Always.From}
		return err
	})
	if err != nil {
		return err
	}
	return m.savePlace(ctx, g, next)
}
