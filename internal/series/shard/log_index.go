package shard

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/logentry"
	"github.com/redoubt/redoubt/internal/series/page"
)

// A large shard's log has an index, which says what pages each entry touches. With it a
// short-lived process that wants a few series fetches a few entries. It is only a hint:
// an entry that it lacks is fetched.

const (
	// A shard with fewer pages has no index, since most entries touch most of them.
	leastPagesToIndex = 64
	// An entry that touches more runs of pages than this is left out.
	maxIndexedRuns = 64

	// A process that reads more often, or more pages at once, does better to keep the whole log.
	maxNarrowReads, maxNarrowPages = 8, 16
	// A log that weighs less is as quick to fetch whole.
	leastBacklogToIndex = 64 << 10
)

// pagesOf returns the distinct pages of refs, in order.
func pagesOf[Ref int64 | uint32](refs []Ref) (pages []int) {
	for _, ref := range refs {
		if n := int(ref) / page.Size; len(pages) == 0 || pages[len(pages)-1] != n {
			pages = append(pages, n)
		}
	}
	slices.Sort(pages)
	return slices.Compact(pages)
}

// indexEntry returns the pages of refs as runs, each a gap and a length. It is nil for too many.
func indexEntry(refs []int64) (runs []byte) {
	end := 0
	for pages, count := pagesOf(refs), 0; len(pages) > 0; count++ {
		if count == maxIndexedRuns {
			return nil
		}
		n := 1
		for n < len(pages) && pages[n] == pages[0]+n {
			n++
		}
		runs = binary.AppendUvarint(binary.AppendUvarint(runs, uint64(pages[0]-end)), uint64(n))
		end, pages = pages[0]+n, pages[n:]
	}
	return runs
}

// misses reports whether an entry of the index shows that it touches none of the ordered pages.
func misses(runs string, pages []int) bool {
	r := wire.NewReader([]byte(runs))
	for end := 0; len(r.Rest()) > 0; {
		first := end + r.Count(logentry.MaxRefs)
		end = first + r.Count(logentry.MaxRefs)
		if i, _ := slices.BinarySearch(pages, first); i < len(pages) && pages[i] < end {
			return false
		}
	}
	return runs != "" && r.Err() == nil
}

// readNarrowly returns a table of just the unfolded entries that touch the pages of refs,
// or nil if the recent log is the better source.
func (s *Shard) readNarrowly(ctx context.Context, at position, refs []uint32) (*memtable, error) {
	if at.backlog < leastBacklogToIndex || s.recent.narrowReads.Load() >= maxNarrowReads {
		return nil, nil
	}
	pages := pagesOf(refs)
	numbers, err := s.entriesTouching(ctx, at, pages)
	if err != nil {
		return nil, err
	}
	if len(pages) > maxNarrowPages || len(numbers) > min(maxCallItems, int(at.entry-at.folded)/4) {
		s.recent.narrowReads.Store(maxNarrowReads)
		return nil, nil
	}
	s.recent.narrowReads.Add(1)

	// The position's own entry comes last. Its token vouches for all that were read before it.
	numbers = append(slices.DeleteFunc(numbers, func(n uint64) bool { return n == at.entry }), at.entry)
	replies := make([]*redis.XMessageSliceCmd, len(numbers))
	err = s.Client.Retry(ctx, func() error {
		pipe := s.Client.Redis.Pipeline()
		for i, number := range numbers {
			replies[i] = pipe.XRange(ctx, s.keys.log(), entryID(number), entryID(number))
		}
		_, err := pipe.Exec(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	var t memtable
	var e logentry.Entry
	for i, number := range numbers {
		found := replies[i].Val()
		if len(found) == 0 || number == at.entry && field(found[0], "token") != at.token {
			return nil, errMoved
		}
		if err := s.decodeEntry(&e, found[0]); err != nil {
			return nil, err
		}
		t.add(number, &e)
	}
	return &t, nil
}

// entriesTouching returns, in order, the unfolded entries that the index does not rule out.
func (s *Shard) entriesTouching(ctx context.Context, at position, pages []int) (numbers []uint64, _ error) {
	const perCall = 2000
	var index []redis.XMessage
	more := len(pages) <= maxNarrowPages
	for number := at.folded + 1; number <= at.entry && len(numbers) <= maxCallItems; number++ {
		if len(index) == 0 && more {
			var err error
			index, err = s.readStream(ctx, s.keys.logIndex(), number, at.entry, perCall)
			if err != nil && !errors.Is(err, fault.ErrDamaged) {
				return nil, err
			}
			more = len(index) == perCall
		}
		runs := ""
		if len(index) > 0 && index[0].ID == entryID(number) {
			runs, index = field(index[0], "pages"), index[1:]
		}
		if !misses(runs, pages) {
			numbers = append(numbers, number)
		}
	}
	return numbers, nil
}
