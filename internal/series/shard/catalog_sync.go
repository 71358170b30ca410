package shard

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/logentry"
	"github.com/redoubt/redoubt/internal/series/page"
)

// A mirror further behind than this loads every page again.
const revisionsKept = 256

// Select returns the series that the selector picks, in order. It includes all
// that were written before the call, and may include some that have no points.
func (set *Set) Select(ctx context.Context, selector labels.Selector) ([]labels.ID, error) {
	shards := set.shards
	if id, ok := selector.Only(); ok {
		shards = shards[set.ShardOf(id):][:1]
	}
	calls := make([]*redisx.Call, len(shards))
	for i, s := range shards {
		calls[i] = s.pagesCall(s.catalog.current(), nil)
	}
	_ = set.Client.Run(ctx, calls...) // Each call keeps its error.
	var behind []*Shard
	for i, s := range shards {
		r, err := replyOf(calls[i])
		if err != nil {
			return nil, err
		}
		if (revision{r.int(), r.text()}) != s.catalog.current() {
			behind = append(behind, s)
		}
	}
	if err := concurrently(behind, func(s *Shard) error { return s.refreshCatalog(ctx) }); err != nil {
		return nil, err
	}
	var ids []labels.ID
	for _, s := range shards {
		ids = s.catalog.appendMatches(ids, selector)
	}
	slices.SortFunc(ids, labels.Compare)
	return ids, nil
}

func (s *Shard) pagesCall(have revision, pages []int) *redisx.Call {
	keys := []string{s.keys.revisions()}
	for _, n := range pages {
		keys = append(keys, s.keys.page(n))
	}
	return s.call(pagesScript, keys, have.number, have.token, maxCallBytes)
}

func (s *Shard) refreshCatalog(ctx context.Context) error {
	if err := s.catalog.changing.lock(ctx); err != nil {
		return err
	}
	defer s.catalog.changing.unlock()
	return s.catchUp(ctx)
}

// catchUp brings the mirror to the present revision. Each call fetches some of
// the pages known to differ and learns of any more, so the last call leaves a
// state that really existed, however many it took.
func (s *Shard) catchUp(ctx context.Context) error {
	const pagesPerCall = 64
	have := s.catalog.revision
	outdated, fetched := map[int]bool{}, map[int]*catalogPage{}
	for {
		var asked []int
		for n := range outdated {
			asked = append(asked, n)
			if len(asked) == pagesPerCall {
				break
			}
		}
		r, err := s.run(ctx, s.pagesCall(have, asked))
		if err != nil {
			return err
		}
		have = revision{r.int(), r.text()}
		pageCount, changed := r.int(), r.text()
		s.keyed.Store(r.keyed())
		if changed == "all" {
			clear(outdated)
			clear(fetched)
			for n := range pageCount {
				outdated[n] = true
			}
		}
		for field := range strings.FieldsSeq(changed) {
			if n, err := strconv.Atoi(field); err == nil {
				outdated[n] = true
			}
		}
		for i, data := range r {
			if n := asked[i]; outdated[n] {
				if fetched[n], err = decodePage(data); err != nil {
					return s.damaged(s.keys.page(n), err)
				}
				delete(outdated, n)
			}
		}
		if len(outdated) == 0 {
			s.catalog.install(have, pageCount, fetched)
			return nil
		}
	}
}

var emptyManifest = page.New().Encode()

// pageEdit is a page's next contents, with the heads that come or go with it.
type pageEdit struct {
	number int
	page   catalogPage
	// heads has nil for one to remove.
	heads map[uint32][]byte
	// lease is set on an edit that retires series.
	lease string
}

// reviseCatalog stores the edits that next makes from the mirror, one at a time,
// until it returns nil. When another process gets in first, the mirror catches
// up and next is asked again.
func (s *Shard) reviseCatalog(ctx context.Context, flags redisx.Flags, next func() (*pageEdit, error)) error {
	if err := s.catalog.changing.lock(ctx); err != nil {
		return err
	}
	defer s.catalog.changing.unlock()
	if err := s.catchUp(ctx); err != nil {
		return err
	}
	for {
		edit, err := next()
		if edit == nil {
			return err
		}
		from := s.catalog.revision
		to := revision{from.number + 1, redisx.NewToken()}
		keyed := min(max(int(s.keyed.Load())-edit.number*pageSize, 0), pageSize)
		call := s.call(reviseScripts[flags], []string{s.keys.revisions(), s.keys.page(edit.number), s.keys.manifest(edit.number)},
			from.token, to.token, edit.number, edit.page.encode(), revisionsKept, edit.lease, keyed, emptyManifest)
		for ref, head := range edit.heads {
			if slotOf(ref) < keyed {
				call.Keys, call.Args = append(call.Keys, s.keys.head(ref)), append(call.Args, head)
			}
		}
		_, err = s.run(ctx, call)
		if errors.Is(err, errStale) {
			err = s.catchUp(ctx)
		} else if err == nil {
			s.catalog.install(to, max(len(s.catalog.pages), edit.number+1), map[int]*catalogPage{edit.number: &edit.page})
		}
		if err != nil {
			return err
		}
	}
}

// register gives each series a ref that writers may use: it revives one that is
// retiring and, unless only deleting, adds one that is new.
func (s *Shard) register(ctx context.Context, ids []labels.ID, flags redisx.Flags) error {
	c := &s.catalog
	settled := func(id labels.ID) bool {
		l, listed := c.listings[id.Key()]
		return listed && !l.retiring || !listed && flags == redisx.Frees
	}
	return s.reviseCatalog(ctx, flags, func() (*pageEdit, error) {
		for len(ids) > 0 && settled(ids[0]) {
			ids = ids[1:]
		}
		if len(ids) == 0 {
			return nil, nil
		}
		number := c.openPage()
		if l, listed := c.listings[ids[0].Key()]; listed {
			number = int(l.ref / pageSize)
		} else if number*pageSize >= logentry.MaxRefs {
			return nil, fault.Newf(fault.ErrTooLarge, "%s holds %d series, which is the limit; use a store with more shards", s, logentry.MaxRefs)
		}
		edit := &pageEdit{number: number, page: c.page(number), heads: map[uint32][]byte{}}
		for _, id := range ids[:min(len(ids), 2*pageSize)] {
			if settled(id) {
				continue
			}
			if l, listed := c.listings[id.Key()]; !listed {
				if i := slices.IndexFunc(edit.page[:], slot.free); i >= 0 {
					edit.page[i].id = id
					edit.heads[uint32(number*pageSize+i)] = newHead(id.Hash())
				}
			} else if int(l.ref/pageSize) == number {
				edit.page[l.ref%pageSize].retiring = false
			}
		}
		return edit, nil
	})
}

// openPage returns the first page with a free slot, or the one past the end.
func (c *catalog) openPage() int {
	c.firstOpen = min(c.firstOpen, len(c.pages))
	for c.firstOpen < len(c.pages) && !slices.ContainsFunc(c.pages[c.firstOpen][:], slot.free) {
		c.firstOpen++
	}
	return c.firstOpen
}
