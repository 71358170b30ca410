package shard

import (
	"context"
	"iter"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/series/catalog"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/layout"
)

const (
	// A mirror further behind than this loads its pages again.
	revisionsKept = 256

	// A process that asks for more than these does better to load every page.
	maxProbes, maxScans = 32, 4
	// So does one that needs more than this share of the pages, or whose shard has no more than these.
	narrowShare, fewPages = 4, 8

	groupsPerCall = 16
	// pagesAhead are asked for past the end, or a mirror might never catch up with a busy writer.
	pagesAhead = 16
)

// everything is the probe that only a complete mirror covers.
var everything catalog.Probe

// refreshCatalog makes the mirror current and complete.
func (s *Shard) refreshCatalog(ctx context.Context) error { return s.updateCatalog(ctx, everything) }

// updateCatalog makes the mirror current, and makes it cover the probes.
func (s *Shard) updateCatalog(ctx context.Context, probes ...catalog.Probe) error {
	if err := s.catalog.changing.lock(ctx); err != nil {
		return err
	}
	defer s.catalog.changing.unlock()
	return s.catchUp(ctx, probes...)
}

// coverSeries makes lookups of some series conclusive. It costs nothing if they are already.
func (s *Shard) coverSeries(ctx context.Context, ids iter.Seq[labels.ID]) error {
	if probes := s.catalog.uncovered(ids); len(probes) > 0 {
		return s.updateCatalog(ctx, probes...)
	}
	return nil
}

func (s *Shard) pagesCall(have revision, kind string, keys []string) *redisx.Call {
	return s.call(pagesScript, append([]string{s.keys.revisions()}, keys...), have.number, have.token, maxCallBytes, kind)
}

// update is a mirror's way to the present revision. Each call fetches some filters or
// pages, and learns which pages have changed since the call before. Those are fetched
// whatever their filters say. So the last call leaves a state that really existed,
// however many it took.
type update struct {
	mirror    *mirror
	revision  revision
	pageCount int

	// complete is set if every page is wanted, and otherwise probes says which are.
	complete bool
	probes   []catalog.Probe
	// While scanning is set, the filters from nextGroup on are still to be read.
	scanning  bool
	nextGroup int
	// hasRoom is set once a page with room for new series is among those wanted.
	hasRoom bool

	outdated map[int]bool
	fetched  map[int]string
}

// catchUp is updateCatalog for a caller who holds changing.
func (s *Shard) catchUp(ctx context.Context, probes ...catalog.Probe) error {
	u := newUpdate(&s.catalog, probes)
	for first := true; first || u.scanning || len(u.outdated) > 0; first = false {
		kind, keys, asked := "pages", []string(nil), []int(nil)
		if !first && u.scanning {
			kind, asked = "filters", u.groupsToAsk()
			for _, group := range asked {
				keys = append(keys, s.keys.filters(group))
			}
		} else if !first {
			asked = u.pagesToAsk()
			for _, n := range asked {
				keys = append(keys, s.keys.page(n))
			}
		}
		r, err := s.run(ctx, s.pagesCall(u.revision, kind, keys))
		if err != nil {
			return err
		}
		u.advance(revision{r.int(), r.text()}, r.int(), r.text())
		s.keyed.Store(r.keyed())
		for i, data := range r {
			if kind == "filters" {
				u.takeFilters(asked[i], data)
			} else if u.outdated[asked[i]] {
				u.fetched[asked[i]] = data
				delete(u.outdated, asked[i])
			}
		}
		u.reconsider()
	}
	pages, err := s.decodePages(u.fetched)
	if err == nil {
		u.install(pages)
	}
	return err
}

func newUpdate(m *mirror, wanted []catalog.Probe) *update {
	u := &update{mirror: m, revision: m.revision, complete: m.complete, probes: slices.Clip(m.probes), outdated: map[int]bool{}, fetched: map[int]string{}}
	for _, probe := range wanted {
		if !m.covers(probe) {
			u.probes, u.scanning = append(u.probes, probe), true
		}
	}
	return u
}

// advance takes a reply's account of what has changed.
func (u *update) advance(to revision, pageCount int, changed string) {
	u.revision, u.pageCount = to, pageCount
	if changed == "all" {
		clear(u.outdated)
		clear(u.fetched)
		for n := range pageCount {
			if u.complete || u.mirror.table.Page(n) != nil {
				u.outdated[n] = true
			}
		}
		u.scanning, u.nextGroup, u.hasRoom = len(u.probes) > 0, 0, false
		return
	}
	for field := range strings.FieldsSeq(changed) {
		if n, err := strconv.Atoi(field); err == nil {
			u.outdated[n] = true
		}
	}
}

// need asks for a page, unless there is a current copy of it.
func (u *update) need(n int) {
	if _, fetched := u.fetched[n]; !fetched && u.mirror.table.Page(n) == nil {
		u.outdated[n] = true
	}
}

// reconsider turns to loading every page, if that has become the better way.
func (u *update) reconsider() {
	if u.complete {
		return
	}
	wide := len(u.probes) > maxProbes || slices.ContainsFunc(u.probes, func(p catalog.Probe) bool { return len(p) == 0 })
	many := len(u.outdated)+len(u.fetched) > max(u.pageCount/narrowShare, fewPages)
	if wide || many || u.pageCount <= fewPages || u.scanning && u.mirror.scans >= maxScans {
		u.complete, u.probes, u.scanning = true, nil, false
		for n := range u.pageCount {
			u.need(n)
		}
		return
	}
	u.need(u.pageCount - 1)
}

func (u *update) groupsToAsk() (groups []int) {
	for group := u.nextGroup; group*catalog.GroupSize < u.pageCount && len(groups) < groupsPerCall; group++ {
		groups = append(groups, group)
	}
	return groups
}

// takeFilters asks for the pages of a group that their filters do not rule out.
func (u *update) takeFilters(group int, stored string) {
	if group != u.nextGroup || !u.scanning {
		return // The scan has begun again.
	}
	var ruledOut [catalog.GroupSize]bool
	for f := range catalog.Filters([]byte(stored)) {
		if f.HasRoom() && !u.hasRoom && f.Page < u.pageCount-1 {
			u.hasRoom = true
		} else if f.Page/catalog.GroupSize == group {
			ruledOut[f.Page%catalog.GroupSize] = !slices.ContainsFunc(u.probes, f.Passes)
		}
	}
	first := group * catalog.GroupSize
	for n := first; n < min(first+catalog.GroupSize, u.pageCount); n++ {
		if !ruledOut[n-first] {
			u.need(n)
		}
	}
	u.nextGroup++
	u.scanning = u.nextGroup*catalog.GroupSize < u.pageCount
}

func (u *update) pagesToAsk() (pages []int) {
	for n := range u.outdated {
		pages = append(pages, n)
		if len(pages) == maxCallItems {
			return pages
		}
	}
	for n := range pagesAhead {
		pages = append(pages, u.pageCount+n)
	}
	return pages
}

func (u *update) install(pages []numberedPage) {
	m := u.mirror
	m.mu.Lock()
	defer m.mu.Unlock()
	m.install(u.revision, u.pageCount, pages)
	m.complete, m.probes = u.complete, u.probes
	if u.nextGroup > 0 {
		m.scans++
	}
}

// decodePages works on all processors if there are many.
func (s *Shard) decodePages(stored map[int]string) ([]numberedPage, error) {
	const leastShare = 32
	pages := make([]numberedPage, len(stored))
	for i, n := range slices.Sorted(maps.Keys(stored)) {
		pages[i].number = n
	}
	shares := slices.Collect(slices.Chunk(pages, max(len(pages)/runtime.GOMAXPROCS(0)+1, leastShare)))
	return pages, concurrently(shares, func(share []numberedPage) (err error) {
		for i, p := range share {
			if stored[p.number] == "" {
				return s.damaged(s.keys.page(p.number), layout.ErrMissing)
			}
			if share[i].Page, err = catalog.Decode([]byte(stored[p.number])); err != nil {
				return s.damaged(s.keys.page(p.number), err)
			}
		}
		return nil
	})
}
