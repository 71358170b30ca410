package layout

import (
	"slices"

	"github.com/redoubt/redoubt/internal/series/point"
)

// Edit builds a head's successor, and gathers what must be stored with it in one
// atomic step. Its Head is the successor.
type Edit struct {
	Head
	// Put and Drop are segments and blocks.
	Put  []Content
	Drop []Part

	before *Head
	driver *Driver
	slices sliceEdit
}

// Edit begins an edit. A nil driver is the packed layout.
func (h *Head) Edit(d *Driver) *Edit {
	e := &Edit{Head: *h, before: h, driver: d}
	e.Tiers = slices.Clone(h.Tiers)
	return e
}

// Apply applies a change that is no more than a portion. fetched holds the contents
// of the parts that Needs named. A bad one gives a *PartError.
func (e *Edit) Apply(c point.Change, m point.Merger, fetched []*Content) error {
	old := e.Head
	contentOf := func(p Part) *Content {
		if i := slices.IndexFunc(fetched, func(c *Content) bool { return c.Part == p }); i >= 0 {
			return fetched[i]
		}
		return &Content{Part: p}
	}
	e.Parts = make([]Part, 0, len(old.Parts)+1)
	touched := false
	for i, p := range old.Parts {
		share := c.Within(old.share(i))
		if !touches(share, p.Span) {
			e.Parts = append(e.Parts, p)
			continue
		}
		touched = true
		content := contentOf(p)
		if !c.Erases(p.Span) {
			if err := content.Verify(); err != nil {
				return err
			}
		}
		if p.Kind == Slice {
			e.rewriteSlice(content, share, m)
		} else if err := e.rewriteSegment(content, share, m); err != nil {
			return err
		}
	}
	newest := c.Within(old.share(len(old.Parts)))
	if e.driver != nil {
		e.growSlices(m.Merge(nil, nil, newest))
		return nil
	}
	if !touched {
		e.joinSegments(contentOf)
	}
	return e.growTail(newest, m)
}

// Clear makes an empty series' head a new one, which says nothing of what has expired.
func (e *Edit) Clear() {
	for _, t := range e.Tiers {
		e.Drop = append(e.Drop, t.Blocks...)
	}
	cleared := NewHead()
	cleared.Commit, cleared.NextNumber, cleared.spilled = e.Commit, e.NextNumber, e.spilled
	e.Head = cleared
}

// InsertCold adds cold parts, in order, where there are no points.
func (e *Edit) InsertCold(parts []Part) {
	if len(parts) == 0 {
		return
	}
	i := slices.IndexFunc(e.Parts, func(p Part) bool { return p.Span.From > parts[0].Span.From })
	if i < 0 {
		i = len(e.Parts)
	}
	e.Parts = slices.Concat(e.Parts[:i], parts, e.Parts[i:])
}

func (e *Edit) number() uint64 {
	e.NextNumber++
	return e.NextNumber - 1
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// evenly cuts points into the fewest runs of at most limit, of equal length.
// Splitting as a B-tree does keeps late points from leaving a trail of tiny runs.
func evenly(points []point.Point, limit int) (runs [][]point.Point) {
	for pieces := ceilDiv(len(points), limit); pieces > 0; pieces-- {
		n := ceilDiv(len(points), pieces)
		runs, points = append(runs, points[:n]), points[n:]
	}
	return runs
}
