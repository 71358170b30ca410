package shard

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/labels"
)

// This file is how others can tell that a rename is, or was, under way.

const (
	// moveNotice is how long a move waits after it has been announced. So a reader's look at
	// a marker stays true for that long, and most reads need no look of their own.
	moveNotice = 20 * time.Millisecond
	// A marker remembers this many names.
	maxMovedNames = 64
)

// moves is a marker's account of the moves out of its shard, which are numbered from 1.
type moves struct {
	Last uint64 `json:"last"`
	// Open has the time at which each unfinished move began.
	Open map[uint64]int64 `json:"open,omitempty"`
	// Names has the last move from or to each name. It may lack the moves up to Forgotten.
	Names     map[string]uint64 `json:"names,omitempty"`
	Forgotten uint64            `json:"forgotten,omitempty"`
}

func (s *Shard) parseMoves(text string) (m moves, _ error) {
	if text == "" {
		return m, nil
	}
	if err := json.Unmarshal([]byte(text), &m); err != nil {
		return m, s.damaged(s.keys.marker(), err)
	}
	return m, nil
}

// begin adds a move, whose number is then Last.
func (m *moves) begin(pairs []renaming, now int64) {
	m.Last++
	open, names := map[uint64]int64{m.Last: now}, map[string]uint64{}
	maps.Copy(open, m.Open)
	for _, p := range pairs {
		names[p.from.Name()], names[p.to.Name()] = m.Last, m.Last
	}
	switch {
	case len(names) > maxMovedNames:
		m.Names, m.Forgotten = nil, m.Last
	case len(names)+len(m.Names) > maxMovedNames || m.Names == nil:
		m.Names, m.Forgotten = names, m.Last-1
	default:
		maps.Copy(m.Names, names)
	}
	m.Open = open
}

// finished returns the number up to which all moves have ended.
func (m moves) finished() uint64 {
	through := m.Last
	for number := range m.Open {
		through = min(through, number-1)
	}
	return through
}

// concern reports whether a move after a number may have a series that the selector picks.
func (m moves) concern(ctx context.Context, selector labels.Selector, after uint64) bool {
	for name, number := range m.Names {
		rulesOut := func(matcher labels.Matcher) bool {
			return matcher.Label == labels.NameLabel && !matcher.Matches(ctx, name)
		}
		if number > after && !slices.ContainsFunc(selector.Matchers(), rulesOut) {
			return true
		}
	}
	return m.Forgotten > after
}

// movesLook is what a marker said, no earlier than asked.
type movesLook struct {
	moves
	// isTarget is set if a rename has ever chosen the shard for a series.
	isTarget bool
	asked    time.Time
}

// lookAtMoves asks, in one round trip, about the shards whose last look may be out of date.
func (set *Set) lookAtMoves(ctx context.Context, shards []*Shard) ([]*movesLook, error) {
	looks, asked := make([]*movesLook, len(shards)), time.Now()
	replies := map[int]*redis.SliceCmd{}
	for i, s := range shards {
		looks[i] = s.lastMoves.Load()
		if looks[i] == nil || len(looks[i].Open) > 0 || asked.Sub(looks[i].asked) >= moveNotice {
			replies[i] = nil
		}
	}
	if len(replies) == 0 {
		return looks, nil
	}
	err := set.Client.Retry(ctx, func() error {
		pipe := set.Client.Redis.Pipeline()
		for i := range replies {
			replies[i] = pipe.HMGet(ctx, shards[i].keys.marker(), "moves", "renamed")
		}
		_, err := pipe.Exec(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	for i, reply := range replies {
		text, _ := reply.Val()[0].(string)
		m, err := shards[i].parseMoves(text)
		if err != nil {
			return nil, err
		}
		looks[i] = &movesLook{m, reply.Val()[1] != nil, asked}
		shards[i].lastMoves.Store(looks[i])
	}
	return looks, nil
}

var errRenaming = fault.TryAgainf("series of this name are being renamed, so some of their points might be missed; " +
	"try again shortly, and if the rename was cut off, run it again or sweep the store")

// ErrRelabelled is the fault.ErrTryAgain of a read whose key has got another ID.
var ErrRelabelled = fault.TryAgainf("a key got another name or other labels meanwhile, so some of its points might be missed; try again")

// RenameWatch tells whether a rename has disturbed a read.
type RenameWatch struct {
	set      *Set
	selector labels.Selector
	// finished has, by shard, the number up to which all moves had ended when the watch began.
	finished []uint64
	// relabels is the mark of that moment in a keyed store, whose series never move.
	relabels uint64
	// Err is what Check would have returned then.
	Err error
}

// WatchRenames must come before a read selects its series.
func (set *Set) WatchRenames(ctx context.Context, selector labels.Selector) (*RenameWatch, error) {
	w := &RenameWatch{set: set, selector: selector, finished: make([]uint64, set.Len())}
	if set.Keyed {
		_, _, err := set.prepareSelect(ctx, selector)
		w.relabels = set.Relabels()
		return w, err
	}
	shards, looks, err := w.look(ctx)
	if err != nil {
		return nil, err
	}
	for i, s := range shards {
		w.finished[s.index] = looks[i].finished()
	}
	w.Err = w.judge(ctx, shards, looks)
	return w, nil
}

// Check fails if a series that the selector picks may have been on the move since the watch began.
func (w *RenameWatch) Check(ctx context.Context) error {
	if w.set.Keyed {
		if w.set.Relabelled(w.relabels, func(old labels.ID) bool { return w.selector.Matches(ctx, old) }) {
			return ErrRelabelled
		}
		return labels.Stopped(ctx)
	}
	shards, looks, err := w.look(ctx)
	if err != nil {
		return err
	}
	return w.judge(ctx, shards, looks)
}

// look lets a read of one series do without the other shards, unless it may be coming from one.
func (w *RenameWatch) look(ctx context.Context) ([]*Shard, []*movesLook, error) {
	if id, ok := w.selector.Only(); ok {
		own := w.set.shards[w.set.ShardOf(id):][:1]
		if looks, err := w.set.lookAtMoves(ctx, own); err != nil || !looks[0].isTarget {
			return own, looks, err
		}
	}
	looks, err := w.set.lookAtMoves(ctx, w.set.shards)
	return w.set.shards, looks, err
}

func (w *RenameWatch) judge(ctx context.Context, shards []*Shard, looks []*movesLook) error {
	for i, s := range shards {
		if looks[i].concern(ctx, w.selector, w.finished[s.index]) {
			return errRenaming
		}
	}
	return labels.Stopped(ctx)
}

// WithoutRenames fails if a series that the selector picks may be on the move while read runs.
func (set *Set) WithoutRenames(ctx context.Context, selector labels.Selector, read func() error) error {
	w, err := set.WatchRenames(ctx, selector)
	if err != nil {
		return err
	}
	if w.Err != nil {
		return w.Err
	}
	if err := read(); err != nil {
		return err
	}
	return w.Check(ctx)
}

// RenameBegun reports whether the rename of a digest has begun and not ended.
func (set *Set) RenameBegun(ctx context.Context, digest string) (bool, error) {
	fields, err := set.readHash(ctx, set.shards[0].keys.renames())
	return fields[digest] != "", err
}

// NoteRename notes that a rename has begun, or that it has ended.
func (set *Set) NoteRename(ctx context.Context, digest string, underWay bool) error {
	return set.shards[0].withFolded(ctx, func(c *compactor) error {
		if underWay {
			c.lease.do("HSET", c.keys.renames(), digest, c.Now())
		} else {
			c.lease.do("HDEL", c.keys.renames(), digest)
		}
		return nil
	})
}
