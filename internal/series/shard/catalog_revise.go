package shard

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/wait"
	"github.com/redoubt/redoubt/internal/series/catalog"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/logentry"
	"github.com/redoubt/redoubt/internal/series/page"
)

const (
	pagesPerEdit = 64
	// turnTerm is prelude.lua's turn_term.
	turnTerm = 500 * time.Millisecond

	errNotYourTurn refusal = "wait"
)

var emptyManifest = page.New().Encode()

// pageEdits yields pages' numbers and next contents, each page at most once. It reads the
// mirror afresh each time that it is run, and yields nothing once there is no more to do.
type pageEdits iter.Seq2[int, *catalog.Slots]

// reviser makes one caller's changes to the catalog, while it holds the mirror's changing.
type reviser struct {
	*Shard
	flags redisx.Flags
	// lease is set if it retires series.
	lease string
	// claim is set once it has lost a race. With that, the next loss gives it the next turn.
	claim string
}

// reviseCatalog stores edits, several pages a call. It takes the mirror to be current. If
// another process has got in first, the mirror catches up and the edits are made again.
func (s *Shard) reviseCatalog(ctx context.Context, flags redisx.Flags, lease string, edits pageEdits) error {
	if err := s.catalog.changing.lock(ctx); err != nil {
		return err
	}
	defer s.catalog.changing.unlock()
	r := reviser{Shard: s, flags: flags, lease: lease}
	for hasTurn := false; ; {
		to := revision{s.catalog.revision.number + 1, redisx.NewToken()}
		call, pages, err := r.prepare(to, edits)
		// A call with no pages gives up the turn.
		if err != nil || len(pages) == 0 && !hasTurn {
			return err
		}
		switch err := r.send(ctx, call); {
		case errors.Is(err, errStale):
			hasTurn = r.claim != ""
			if !hasTurn {
				r.claim = redisx.NewToken()
			}
			if err := s.catchUp(ctx); err != nil {
				return err
			}
		case err != nil || len(pages) == 0:
			return err
		default:
			hasTurn, r.claim = false, ""
			s.catalog.mu.Lock()
			s.catalog.install(to, max(s.catalog.table.PageCount(), pages[len(pages)-1].number+1), pages)
			s.catalog.mu.Unlock()
		}
	}
}

// storedPages is pages on their way to the script function store_pages.
type storedPages struct {
	pages []numberedPage
	keys  []string
	args  []any
	size  int
}

func (s *Shard) newStoredPages() storedPages {
	return storedPages{keys: []string{s.keys.revisions()}, args: []any{revisionsKept, emptyManifest}}
}

func (sp *storedPages) add(s *Shard, number int, slots *catalog.Slots) {
	p := catalog.NewPage(slots)
	stored, filter := p.Encode(), p.EncodeFilter(number)
	sp.pages, sp.size = append(sp.pages, numberedPage{number, p}), sp.size+len(stored)+len(filter)
	sp.keys = append(sp.keys, s.keys.page(number), s.keys.filters(number/catalog.GroupSize), s.keys.manifest(number))
	sp.args = append(sp.args, stored, filter, number)
}

func (s *Shard) outOfRefs() error {
	return fault.Newf(fault.ErrTooLarge, "%s holds %d series, which is the limit; use a store with more shards", s, logentry.MaxRefs)
}

// prepare returns the call that stores the first of the edits, and their pages in order.
func (r *reviser) prepare(to revision, edits pageEdits) (*redisx.Call, []numberedPage, error) {
	keyed, sp := r.keyed.Load(), r.newStoredPages()
	var headKeys []string
	var heads []any
	for number, slots := range edits {
		if number*pageSize >= logentry.MaxRefs {
			return nil, nil, r.outOfRefs()
		}
		sp.add(r.Shard, number, slots)
		for ref := uint32(number * pageSize); pageOf(ref) == number && ref < keyed; ref++ {
			if slot := slots[slotOf(ref)]; slot.ID != r.catalog.table.Slot(ref).ID {
				headKeys, heads = append(headKeys, r.keys.head(ref)), append(heads, firstHead(slot))
			}
		}
		if len(sp.pages) == pagesPerEdit || sp.size >= maxCallBytes || 3*len(sp.pages)+len(heads) > maxCallItems-pageSize {
			break
		}
	}
	slices.SortFunc(sp.pages, func(a, b numberedPage) int { return a.number - b.number })
	call := r.call(reviseScripts[r.flags], append(sp.keys, headKeys...), r.catalog.revision.token, to.token, r.lease, r.claim, keyed, len(sp.pages))
	call.Args = slices.Concat(call.Args, sp.args, heads)
	return call, sp.pages, nil
}

// firstHead returns what the keyed head of a changed slot starts as, or nil to remove it.
func firstHead(slot catalog.Slot) []byte {
	if slot.Free() {
		return nil
	}
	return newHead(slot.ID.Hash())
}

// turnBackoff's pauses stay short, so that one that has waited long for a turn is as likely
// to be next as a newcomer.
func (s *Shard) turnBackoff() wait.Backoff {
	return wait.NewBackoff(max(s.Client.Patience, 2*turnTerm), time.Millisecond, 4*time.Millisecond)
}

// send waits while another has the turn. It lets go of the mirror meanwhile, since that may be
// a transactor of this process, which has to catch up.
func (r *reviser) send(ctx context.Context, call *redisx.Call) error {
	for backoff, from := r.turnBackoff(), r.catalog.revision; r.catalog.revision == from; {
		_, err := r.run(ctx, call)
		if !errors.Is(err, errNotYourTurn) {
			return err
		}
		r.catalog.changing.unlock()
		again := backoff.Pause(ctx)
		_ = r.catalog.changing.lock(context.WithoutCancel(ctx)) // Only a context can make it fail.
		if ctx.Err() != nil {
			return redisx.Interrupted(ctx)
		}
		if !again {
			return fault.TryAgainf("%s: other processes keep adding series; try again", r)
		}
	}
	return errStale
}

// register gives each series a ref that writers may use: it revives one that is
// retiring and, unless only deleting, adds one that is new. In a keyed store it passes over
// one whose name is another's.
func (s *Shard) register(ctx context.Context, ids []labels.ID, flags redisx.Flags) error {
	if err := s.updateCatalog(ctx, s.catalog.uncovered(slices.Values(ids))...); err != nil {
		return err
	}
	return s.registerOptimistically(ctx, ids, flags)
}

// registerOptimistically saves a round trip by trusting the mirror about the series that it
// lists. It is for a caller who has just updated that, or whose script checks the revision.
func (s *Shard) registerOptimistically(ctx context.Context, ids []labels.ID, flags redisx.Flags) error {
	ids = distinct(ids, labels.ID.Key)
	if err := s.coverSeries(ctx, slices.Values(ids)); err != nil {
		return err
	}
	table, count := &s.catalog.table, len(ids)
	settled := func(id labels.ID) bool {
		_, retiring, listed := table.Find(id)
		return listed && !retiring || !listed && (flags == redisx.Frees || nameIsTaken(table, id))
	}
	return s.reviseCatalog(ctx, flags, "", func(yield func(int, *catalog.Slots) bool) {
		for len(ids) > 0 && settled(ids[0]) {
			ids = ids[1:]
		}
		var fresh []labels.ID
		var retiring []uint32
		for _, id := range ids[:min(len(ids), pagesPerEdit*pageSize)] {
			if ref, isRetiring, listed := table.Find(id); isRetiring {
				retiring = append(retiring, ref)
			} else if !listed && !settled(id) {
				fresh = append(fresh, id)
			}
		}
		if s.Keyed {
			fresh = distinct(fresh, labels.ID.Name)
		}
		if len(retiring) > 0 {
			slotEdits(table, retiring, func(_ uint32, slot *catalog.Slot) { slot.Retiring = false })(yield)
		} else if len(fresh) > 0 {
			additions(table, fresh, count)(yield)
		}
	})
}

// distinct returns the first series with each key or name, in their order.
func distinct(ids []labels.ID, by func(labels.ID) string) []labels.ID {
	seen, firsts := make(map[string]struct{}, len(ids)), make([]labels.ID, 0, len(ids))
	for _, id := range ids {
		seen[by(id)] = struct{}{}
		if len(seen) > len(firsts) {
			firsts = append(firsts, id)
		}
	}
	return firsts
}

// additions puts new series, which are some of so many that arrive together, in free slots.
func additions(table *catalog.Table, fresh []labels.ID, together int) pageEdits {
	return func(yield func(int, *catalog.Slots) bool) {
		rest := fresh
		for number := range table.Openings(together) {
			slots := table.Page(number).Slots()
			for i := 0; i < len(slots) && len(rest) > 0; i++ {
				if slots[i].Free() {
					slots[i].ID, rest = rest[0], rest[1:]
				}
			}
			if !yield(number, &slots) || len(rest) == 0 {
				return
			}
		}
	}
}

// slotEdits applies change to those of refs that are in use.
func slotEdits(table *catalog.Table, refs []uint32, change func(uint32, *catalog.Slot)) pageEdits {
	refs = slices.Sorted(slices.Values(refs))
	return func(yield func(int, *catalog.Slots) bool) {
		for rest := refs; len(rest) > 0; {
			number, changed := pageOf(rest[0]), false
			slots := table.Page(number).Slots()
			for ; len(rest) > 0 && pageOf(rest[0]) == number; rest = rest[1:] {
				slot := &slots[slotOf(rest[0])]
				if was := *slot; !was.Free() {
					change(rest[0], slot)
					changed = changed || *slot != was
				}
			}
			if changed && !yield(number, &slots) {
				return
			}
		}
	}
}

// rewriteOldPages gives the pages of format 1 the present version, and filters.
func (c *compactor) rewriteOldPages(ctx context.Context) error {
	table := &c.catalog.table
	return c.reviseCatalog(ctx, redisx.Frees, "", func(yield func(int, *catalog.Slots) bool) {
		for n := 0; n < table.PageCount() && table.HasOld(); n++ {
			if table.Page(n).Old() && !yield(n, new(table.Page(n).Slots())) {
				return
			}
		}
	})
}
