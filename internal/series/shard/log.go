package shard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/series/logentry"
)

// position is where a shard's log stood at one instant.
type position struct {
	// entry is the newest entry's number, and token identifies it and all before.
	entry uint64
	token string
	// Entries up to folded are in the layout, and may be gone from the log.
	folded uint64
	// backlog is the weight of the others.
	backlog int
	// queues has what stuck series lack of the entries up to folded.
	queues queues
	// The refs below keyed have heads in keys of their own, and the others in pages.
	keyed uint32
	// lease is its token, which only a snapshot tells. It may be empty.
	lease string
}

func (r *reply) position() position {
	return position{entry: r.uint64(), token: r.text(), folded: r.uint64(), backlog: r.int(), queues: r.queues(), keyed: r.keyed()}
}

// errMoved means that the log no longer has the entries of a position: they were
// folded, or a failover replaced them. A newer position will do.
var errMoved = errors.New("entries are missing")

// recentLog is the unfolded entries that this process has seen. Its readers and its
// fold share them, so each entry is fetched and decoded once.
type recentLog struct {
	busy  mutex
	table memtable
	// forgotten counts the times that the table's start has moved.
	forgotten atomic.Int64
	// narrowReads counts the reads that have fetched only their own pages' entries.
	narrowReads atomic.Int64
}

// forget lets go of the entries up to folded. The caller holds busy.
func (r *recentLog) forget(folded uint64) {
	if folded > r.table.after {
		r.table.forget(folded)
		r.forgotten.Add(1)
	}
}

func (s *Shard) forgetFolded(ctx context.Context, folded uint64) {
	if s.recent.busy.lock(ctx) == nil {
		s.recent.forget(folded)
		s.recent.busy.unlock()
	}
}

// withLog calls use with a table that has the unfolded entries of a position, and perhaps
// later ones. forgotten is the recent log's count from before the position was read.
func (s *Shard) withLog(ctx context.Context, at position, forgotten int64, use func(*memtable)) error {
	if err := s.recent.busy.lock(ctx); err != nil {
		return err
	}
	defer s.recent.busy.unlock()
	t := &s.recent.table
	if t.after > at.folded {
		if s.recent.forgotten.Load() != forgotten {
			return errMoved // Someone saw a later fold meanwhile.
		}
		t.restart(at.folded) // A failover took the fold back.
	}
	s.recent.forget(at.folded)
	if err := s.extend(ctx, t, at); err != nil {
		t.restart(at.folded)
		return err
	}
	use(t)
	return nil
}

// logAt returns the unfolded entries of a position that was read under the lease.
func (c *compactor) logAt(ctx context.Context, at position) (log *memtable, err error) {
	// The first try may find that a failover has replaced entries which the table had.
	for range 2 {
		err = c.withLog(ctx, at, c.recent.forgotten.Load(), func(t *memtable) { log = t.through(at.entry) })
		if !errors.Is(err, errMoved) {
			break
		}
	}
	return log, err
}

// unfolded returns what the log held for each series at a position.
func (s *Shard) unfolded(ctx context.Context, at position, refs []uint32, forgotten int64) ([]pending, error) {
	logged := make([]pending, len(refs))
	if at.entry == at.folded {
		return logged, nil
	}
	firsts := slices.CompactFunc(slices.Clone(refs), func(a, b uint32) bool { return pageOf(a) == pageOf(b) })
	pages, err := s.loggedPages(ctx, at, firsts, forgotten)
	for i, ref := range refs {
		if i > 0 && pageOf(ref) != pageOf(refs[i-1]) {
			pages = pages[1:]
		}
		logged[i] = pages[0].of(ref)
	}
	return logged, err
}

// loggedPages returns the unfolded entries of the refs' pages, and perhaps later ones.
func (s *Shard) loggedPages(ctx context.Context, at position, refs []uint32, forgotten int64) ([]loggedPage, error) {
	pages := make([]loggedPage, len(refs))
	if at.entry == at.folded {
		return pages, nil
	}
	take := func(t *memtable) {
		for i, ref := range refs {
			pages[i] = t.pageOf(ref)
		}
	}
	few, err := s.readNarrowly(ctx, at, refs)
	if few != nil {
		take(few)
	} else if err == nil {
		err = s.withLog(ctx, at, forgotten, take)
	}
	return pages, err
}

// weightPerCall is about how much of a log or a queue is fetched at once.
const weightPerCall = 32 << 10

// extend adds the entries up to a position, and checks by their tokens that they
// are that position's. After an error the table must be restarted.
func (s *Shard) extend(ctx context.Context, t *memtable, to position) error {
	perCall := int64(max(1, min(maxCallItems, weightPerCall*int(to.entry-to.folded)/max(to.backlog, 1))))
	var e logentry.Entry
	for t.last() < to.entry {
		messages, err := s.readStream(ctx, s.keys.log(), t.last()+1, to.entry, perCall)
		if err != nil {
			return err
		}
		if len(messages) == 0 {
			return errMoved
		}
		for _, m := range messages {
			if m.ID != entryID(t.last()+1) || len(t.entries) > 0 && field(m, "after") != t.entry(t.last()).token {
				return errMoved
			}
			if err := s.decodeEntry(&e, m); err != nil {
				return err
			}
			t.entries = append(t.entries, entryNote{field(m, "token"), len(e.Refs) + entryWeight, TallyID(e.Tally)})
			t.add(t.last(), &e)
		}
	}
	if to.entry > t.after && t.entry(to.entry).token != to.token {
		return errMoved
	}
	return nil
}

// readStream returns up to count of the entries from first to last.
func (s *Shard) readStream(ctx context.Context, key string, first, last uint64, count int64) (messages []redis.XMessage, err error) {
	err = s.Client.Retry(ctx, func() (err error) {
		messages, err = s.Client.Redis.XRangeN(ctx, key, entryID(first), entryID(last), count).Result()
		return err
	})
	return messages, err
}

func (s *Shard) decodeEntry(e *logentry.Entry, m redis.XMessage) error {
	if err := e.Decode([]byte(field(m, "data"))); err != nil {
		return s.damaged(s.keys.log(), fmt.Errorf("entry %s: %w", m.ID, err))
	}
	return nil
}

func field(m redis.XMessage, name string) string {
	text, _ := m.Values[name].(string)
	return text
}

func entryID(number uint64) string { return strconv.FormatUint(number, 10) + "-0" }
