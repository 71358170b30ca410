package shard

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/layout"
)

// Only the fold knows for certain that a point repeats another, so that is where
// an import's repeats are counted, in the step that stores them.

// TallyID names an import: the day it began, then 40 random bits.
type TallyID uint64

const (
	tallyRandomBits = 40
	// The tally of an import that never finished is kept this long.
	tallyDays = 7
)

// NewTallyID returns the id for an import that begins now.
func NewTallyID() TallyID {
	day := uint64(time.Now().Unix() / 86400)
	return TallyID(day<<tallyRandomBits | rand.Uint64N(1<<tallyRandomBits))
}

func (id TallyID) field(name string) string {
	return fmt.Sprintf("%d:%d:%s", id>>tallyRandomBits, id%(1<<tallyRandomBits), name)
}

// Tally counts the points that arrived at a time their series already held.
type Tally struct {
	Repeated int64
	// Differing is those of them whose value was not the one held.
	Differing int64
	// Series and Time locate one of the differing points.
	Series labels.ID
	Time   int64
}

// tallies is what one edit adds to imports' tallies.
type tallies map[TallyID]Tally

func (ts tallies) countRepeat(id TallyID, time int64, differs bool) {
	t := ts[id]
	t.Repeated++
	if differs {
		t.Differing, t.Time = t.Differing+1, time
	}
	ts[id] = t
}

func (ts tallies) queue(l *lease, ref uint32) {
	if len(ts) == 0 {
		return
	}
	key := l.shard.keys.tallies()
	// The series may have points of any number of imports.
	l.doForSeries(ref, func(do layout.Command) {
		for id, t := range ts {
			if id == 0 {
				continue // The points are no import's.
			}
			do("HINCRBY", key, id.field("repeated"), t.Repeated)
			do("HINCRBY", key, id.field("differing"), t.Differing)
			if t.Differing > 0 {
				do("HSETNX", key, id.field("example"), fmt.Sprint(ref, t.Time))
			}
		}
	})
	clear(ts)
}

// TakeTally returns an import's tally and removes it. The import's entries must
// have been folded.
func (set *Set) TakeTally(ctx context.Context, id TallyID) (total Tally, _ error) {
	for _, s := range set.shards {
		fields, err := set.readHash(ctx, s.keys.tallies())
		if err != nil {
			return total, err
		}
		var mine []string
		for name, sum := range map[string]*int64{"repeated": &total.Repeated, "differing": &total.Differing} {
			n, _ := strconv.ParseInt(fields[id.field(name)], 10, 64)
			*sum, mine = *sum+n, append(mine, id.field(name))
		}
		var ref uint32
		if n, _ := fmt.Sscan(fields[id.field("example")], &ref, &total.Time); n == 2 {
			total.Series = s.catalog.idOf(ref)
		}
		if len(fields) > 0 {
			set.Client.Redis.HDel(ctx, s.keys.tallies(), append(mine, id.field("example"))...) // Else it expires.
		}
	}
	return total, nil
}
