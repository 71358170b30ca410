package shard

import (
	"context"
	"errors"
	"slices"

	"github.com/redoubt/redoubt/internal/series/catalog"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/page"
	"github.com/redoubt/redoubt/internal/series/point"
)

// presence finds which of a selection's series have points or rollups in a span. For a span
// that reaches the present, the manifests and the log nearly always tell. Only the series
// that they leave in doubt are scanned.
type presence struct {
	*Shard
	named     revision
	selection *catalog.Selection
	span      point.Span
}

// verdicts are the refs that are present, and those that are in doubt.
type verdicts struct{ present, doubtful []uint32 }

func (p presence) check(ctx context.Context) catalog.Check {
	return func(refs []uint32) ([]uint32, error) {
		v := verdicts{present: make([]uint32, 0, len(refs))}
		for len(refs) > 0 {
			n, err := p.judgePages(ctx, refs, &v)
			if err != nil {
				return nil, err
			}
			refs = refs[n:]
		}
		scanned, err := p.scan(ctx, v.doubtful)
		return append(v.present, scanned...), err
	}
}

// judgePages gives verdicts on the first of some ascending refs, and returns on how many.
func (p presence) judgePages(ctx context.Context, refs []uint32, v *verdicts) (int, error) {
	if keyed, _ := slices.BinarySearch(refs, p.keyed.Load()); keyed > 0 {
		v.doubtful = append(v.doubtful, refs[:keyed]...)
		return keyed, nil
	}
	byPage := splitByPage(refs, maxCallItems)
	reads, all := make([]*headRead, len(byPage)), make([]headRead, len(byPage))
	for i := range all {
		all[i].ref, reads[i] = byPage[i][0], &all[i]
	}
	forgotten := p.recent.forgotten.Load()
	at, n, err := p.readManifests(ctx, p.named, reads)
	if err != nil || refs[0] < at.keyed {
		return 0, err
	}
	firsts := make([]uint32, n)
	for i := range firsts {
		firsts[i] = byPage[i][0]
	}
	logged, err := p.loggedPages(ctx, at, firsts, forgotten)
	moved := errors.Is(err, errMoved)
	if err != nil && !moved {
		return 0, err
	}
	judged := 0
	for i, refs := range byPage[:n] {
		judged += len(refs)
		if moved || reads[i].damage != nil {
			v.doubtful = append(v.doubtful, refs...) // A scan tries again, and reports damage.
		} else {
			p.judgePage(refs, reads[i].manifest, logged[i], at, v)
		}
	}
	return judged, nil
}

// splitByPage returns the ascending refs of each of their first pages.
func splitByPage(refs []uint32, most int) [][]uint32 {
	byPage := make([][]uint32, 0, min(most, len(refs)))
	for len(refs) > 0 && len(byPage) < most {
		n := 1
		for n < len(refs) && pageOf(refs[n]) == pageOf(refs[0]) {
			n++
		}
		byPage, refs = append(byPage, refs[:n]), refs[n:]
	}
	return byPage
}

func (p presence) judgePage(refs []uint32, m *page.Manifest, logged loggedPage, at position, v *verdicts) {
	// unsettled has the series whose verdicts may rest on their unfolded points.
	var unsettled [page.Size]bool
	left := 0
	for _, ref := range refs {
		slot := &m.Slots[slotOf(ref)]
		_, stuck := at.queues[ref]
		switch {
		case stuck || slot.Lost || slot.Partial != 0 || slices.Contains(logged.deletions.slots, byte(slotOf(ref))):
			v.doubtful = append(v.doubtful, ref)
		case slot.AtPoint && p.span.Has(slot.Latest):
			v.present = append(v.present, ref)
		default:
			unsettled[slotOf(ref)] = true
			left++
		}
	}
	// No time after a slot's Latest has expired, so an unfolded point there counts for certain.
	for i := len(logged.points.slots) - 1; i >= 0 && left > 0; i-- {
		n := logged.points.slots[i] % page.Size
		if !unsettled[n] {
			continue
		}
		if l, slot := &logged.points.items[i], &m.Slots[n]; p.span.Has(l.Time) && l.Time > slot.Latest && l.Entry > slot.Folded {
			v.present = append(v.present, uint32(pageOf(refs[0])*page.Size)+uint32(n))
			unsettled[n] = false
			left--
		}
	}
	for _, ref := range refs {
		if n := slotOf(ref); unsettled[n] && m.Slots[n].Latest >= p.span.From {
			v.doubtful = append(v.doubtful, ref)
		}
	}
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

// scan decides from the series' heads and, where those do not tell, their points.
func (p presence) scan(ctx context.Context, refs []uint32) (present []uint32, _ error) {
	for refs := range slices.Chunk(refs, roundSeries) {
		ids, has := make([]labels.ID, len(refs)), make([]bool, len(refs))
		for i, ref := range refs {
			ids[i] = p.selection.ID(ref)
		}
		err := p.set.Run(ctx, Scan{
			Series: ids, Span: func(int) point.Span { return p.span }, LimitEach: 1,
			Plan: func(i int, head *layout.Head, span point.Span) ([]layout.Piece, error) {
				if len(p.Rules().Rollups) > 0 && !head.RolledUp(span).Empty() {
					has[i] = true
					return []layout.Piece{}, nil
				}
				return []layout.Piece{{Span: span}}, nil
			},
			Skim: func(i, _ int, _ point.Span) { has[i] = true },
			Visit: func(i int, points []point.Point) (int, error) {
				has[i] = true
				return len(points), nil
			},
		})
		if err != nil {
			return nil, err
		}
		for i, ref := range refs {
			if has[i] {
				present = append(present, ref)
			}
		}
	}
	return present, nil
}
