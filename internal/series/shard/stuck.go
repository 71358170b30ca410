package shard

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/logentry"
	"github.com/redoubt/redoubt/internal/series/point"
)

// A series that cannot be folded is stuck. The fold copies its share of each log entry
// to a queue of its own, so that the log can move on. Under the fold's lease:
//
//  1. What a series' head lacks of the entries up to the marker's folded is in its queue.
//  2. A queue changes in the same step as the marker's note of it, so a reader who has
//     the note can tell whether it got the queue whole.
//  3. Entries keep their numbers, so the head's commit point applies to them as to the log's.
//  4. A stuck series is not rolled up, swept or retired.

// maxStuck bounds a shard's queues, with room for the series of a few damaged pages. A fault that
// stops more is the whole shard's, so their entries stay in the log, and writers wait.
const maxStuck = 400

// queue is the marker's note of one.
type queue struct {
	Entries int `json:"entries"`
	// Last is the number of the newest entry.
	Last   uint64 `json:"last"`
	Weight int    `json:"weight"`
}

// queues is by ref.
type queues map[uint32]queue

func (r *reply) queues() (all queues) {
	if text := r.text(); text != "" {
		_ = json.Unmarshal([]byte(text), &all) // Only a step writes it.
	}
	return all
}

// readQueue returns what a series' queue has of the entries up to a position's folded, and
// those entries' tallies. Its error is errMoved if the queue is not as the position says.
func (s *Shard) readQueue(ctx context.Context, at position, ref uint32) (pending, map[uint64]TallyID, error) {
	note, key := at.queues[ref], s.keys.queue(ref)
	perCall := int64(max(1, min(maxCallItems, weightPerCall*note.Entries/max(note.Weight, 1))))
	var all pending
	var e logentry.Entry
	tallies := map[uint64]TallyID{}
	for last := uint64(0); last < note.Last; {
		messages, err := s.readStream(ctx, key, last+1, note.Last, perCall)
		if err != nil && !errors.Is(err, fault.ErrDamaged) {
			return pending{}, nil, err
		} else if len(messages) == 0 {
			break
		}
		for _, m := range messages {
			last, _ = strconv.ParseUint(strings.TrimSuffix(m.ID, "-0"), 10, 64)
			if last == 0 || e.Decode([]byte(field(m, "data"))) != nil {
				return pending{}, nil, lostQueueError{ref}
			}
			tallies[last] = TallyID(e.Tally)
			if e.Delete != nil {
				all.deletions = append(all.deletions, deletion{last, *e.Delete})
			}
			for i, at := range e.Times {
				all.points = append(all.points, point.Logged{Point: point.Point{Time: at, Value: e.Values[i]}, Entry: last})
			}
		}
	}
	if len(tallies) != note.Entries {
		return pending{}, nil, lostQueueError{ref}
	}
	return all.between(0, at.folded), tallies, nil
}

// lostQueueError is the errMoved of a queue. It is damage only if the queue stays so.
type lostQueueError struct{ ref uint32 }

func (lostQueueError) Error() string { return errMoved.Error() }
func (lostQueueError) Unwrap() error { return errMoved }

func (s *Shard) damagedQueue(ref uint32) error {
	return fault.Damagedf("%s: series %s: key %s: %w; delete the series", s, s.catalog.idOf(ref), s.keys.queue(ref), errMoved)
}

// enqueue copies a skipped series' entries from the log to its queue.
func (f *fold) enqueue(ctx context.Context, h *staged) error {
	note, known := f.lease.at.queues[h.ref]
	if !known {
		f.Logger.Error("a series cannot be folded; its points are kept and can be read, and other series go on", "store", f.Store, "series", h.id.String(), "error", h.why)
		f.lease.do("UNLINK", f.keys.queue(h.ref))
	}
	if h.why != nil {
		f.lease.do("HSET", f.keys.stuck(), h.ref, formatReason(h.why))
	}
	var e logentry.Entry
	for left := f.logged(h.ref).between(max(note.Last, h.head.Folded, f.log.after), f.log.last()); !left.empty(); {
		number := left.firstEntry()
		share := left.between(number-1, number)
		left = left.between(number, f.log.last())
		e.Reset()
		e.Tally = uint64(f.tally(number))
		for _, p := range share.points {
			e.Refs, e.Times, e.Values = append(e.Refs, int64(h.ref)), append(e.Times, p.Time), append(e.Values, p.Value)
		}
		if len(share.deletions) > 0 {
			e.Refs, e.Delete = append(e.Refs, int64(h.ref)), &share.deletions[0].span
		}
		data := e.Append(nil)
		f.lease.do("XADD", f.keys.queue(h.ref), entryID(number), "data", data)
		f.lease.bytes += len(data)
		note = queue{note.Entries + 1, number, note.Weight + len(e.Refs) + entryWeight}
		f.lease.noteQueue(h.ref, note)
		if err := f.lease.makeRoom(ctx, 1); err != nil {
			return err
		}
	}
	return nil
}

// dequeue removes the queue of a series whose head has all of it.
func (c *compactor) dequeue(ctx context.Context, h *staged) error {
	c.lease.do("UNLINK", c.keys.queue(h.ref))
	c.lease.do("HDEL", c.keys.stuck(), h.ref)
	c.lease.noteQueue(h.ref, queue{})
	// Redis may yet refuse the step that has the series' change.
	err := c.lease.commit(ctx)
	if err == nil {
		c.Logger.Info("a series that could not be folded has caught up", "store", c.Store, "series", h.id.String())
	}
	return err
}

// reasonKinds are by the word that starts a stored reason.
var reasonKinds = map[string]error{"invalid": fault.ErrInvalid, "again": fault.ErrTryAgain, "damaged": fault.ErrDamaged}

func formatReason(why error) string {
	for word, kind := range reasonKinds {
		if errors.Is(why, kind) {
			return word + " " + why.Error()
		}
	}
	return "damaged " + why.Error()
}

func parseReason(stored string) error {
	word, text, _ := strings.Cut(stored, " ")
	return fault.Newf(cmp.Or(reasonKinds[word], fault.ErrDamaged), "%s", text)
}

// Stuck is a series that cannot be folded.
type Stuck struct {
	Series labels.ID
	// Err names it, and says what to do.
	Err error
	// Full is set if it has no room for more points.
	Full bool
}

// Stuck returns those of all shards.
func (set *Set) Stuck(ctx context.Context) ([]Stuck, error) { return set.stuckIn(ctx, set.shards) }

func (set *Set) stuckIn(ctx context.Context, shards []*Shard) (all []Stuck, _ error) {
	statuses, errs := set.statuses(ctx, shards)
	for i, s := range shards {
		notes := statuses[i].queues
		if errs[i] != nil {
			return nil, errs[i]
		} else if len(notes) == 0 {
			continue
		}
		reasons, err := set.readHash(ctx, s.keys.stuck())
		if err := cmp.Or(err, s.refreshCatalog(ctx)); err != nil {
			return nil, err
		}
		for _, ref := range slices.Sorted(maps.Keys(notes)) {
			// One with no reason has just caught up.
			if reason, ok := reasons[fmt.Sprint(ref)]; ok {
				all = append(all, Stuck{s.catalog.idOf(ref), parseReason(reason), s.isFull(notes, ref)})
			}
		}
	}
	return all, nil
}

// stuckSeriesError returns the error of the first stuck series, if there is one.
func (set *Set) stuckSeriesError(ctx context.Context) error {
	all, err := set.Stuck(ctx)
	if len(all) == 0 {
		return err
	} else if len(all) > 1 {
		return stuckError{fmt.Errorf("%w (%d series cannot be folded)", all[0].Err, len(all))}
	}
	return stuckError{all[0].Err}
}

// IsStuck reports whether err concerns only some series, and the work was done for the others.
func IsStuck(err error) bool {
	_, stuck := errors.AsType[stuckError](err)
	return stuck
}

// isFull gives a shard's queues as much room as its log, and one series an eighth of
// that, since each read of the series loads its whole queue.
func (s *Shard) isFull(notes queues, ref uint32) bool {
	room, total := s.Tuning.MaxBacklog/s.set.Len(), 0
	if s.budget(100) > 0 {
		room = s.maxBacklog()
	}
	for _, note := range notes {
		total += note.Weight
	}
	return total >= room || notes[ref].Weight >= room/8
}

// noteRoom takes queues that Redis has just told of.
func (s *Shard) noteRoom(notes queues) {
	s.hasRoom.Store(!slices.ContainsFunc(slices.Collect(maps.Keys(notes)), func(ref uint32) bool { return s.isFull(notes, ref) }))
}

// FullSeries returns the stuck series that must take no more points, each with its reason.
// wanted reports whether the caller writes to a shard. Redis is asked only about shards
// that this process has not seen to have room, so a writer can pass the bound by one batch.
func (set *Set) FullSeries(ctx context.Context, wanted func(shard int) bool) (full map[labels.ID]string) {
	var doubtful []*Shard
	for _, s := range set.shards {
		if !s.hasRoom.Load() && wanted(s.index) {
			doubtful = append(doubtful, s)
		}
	}
	if len(doubtful) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	all, _ := set.stuckIn(ctx, doubtful) // An outage is for the write itself to wait out, or report.
	full = map[labels.ID]string{}
	for _, stuck := range all {
		if stuck.Full {
			full[stuck.Series] = stuck.Err.Error()
		}
	}
	return full
}
