package layout

import (
	"math"
	"slices"

	"github.com/redoubt/redoubt/internal/series/point"
)

// sliceEdit is what a driver must do: first remove, then add.
type sliceEdit struct {
	removed []*Content
	added   []addition
}

// addition is points for the end of a slice, which had before points until now.
type addition struct {
	slice  Part
	before int
	points []point.Point
}

// rewriteSlice replaces a slice whole, since positions in it would change.
func (e *Edit) rewriteSlice(content *Content, c point.Change, m point.Merger) {
	e.slices.removed = append(e.slices.removed, content)
	var kept []point.Point
	if !c.Erases(content.Part.Span) {
		kept = slices.Clone(content.Points)
	}
	for _, run := range evenly(m.Merge(nil, kept, c), e.driver.sliceLen) {
		e.startSlice()
		e.growLastSlice(run)
	}
}

// growSlices adds points that are later than all others.
func (e *Edit) growSlices(points []point.Point) {
	for len(points) > 0 {
		if n := len(e.Parts); n == 0 || e.Parts[n-1].Kind != Slice || e.Parts[n-1].Count >= e.driver.sliceLen {
			e.startSlice()
		}
		n := min(len(points), e.driver.sliceLen-e.Parts[len(e.Parts)-1].Count)
		e.growLastSlice(points[:n])
		points = points[n:]
	}
}

func (e *Edit) startSlice() {
	e.Parts = append(e.Parts, Part{Kind: Slice, Number: e.number(), Span: point.Never})
}

func (e *Edit) growLastSlice(points []point.Point) {
	// Writes are checked, but a sum of them can overflow.
	for i := 0; i < len(points) && !e.driver.NonFinite; i++ {
		points[i].Value = max(-math.MaxFloat64, min(points[i].Value, math.MaxFloat64))
	}
	p := &e.Parts[len(e.Parts)-1]
	before := p.Count
	p.Span, p.Count, p.checksum = p.Span.Hull(point.SpanOf(points)), before+len(points), sliceChecksum(p.checksum, points)
	p.Size = p.Count * e.driver.PointBytes
	e.slices.added = append(e.slices.added, addition{*p, before, points})
}

// Items returns about how many points Redis must handle one by one to store the edit.
func (e *Edit) Items() (n int) {
	for _, a := range e.slices.added {
		n += len(a.points)
	}
	for _, r := range e.slices.removed {
		n += len(r.Points)
	}
	return n
}

// WriteSlices gives the commands that store the edit's slices.
func (e *Edit) WriteSlices(do Command, series Series) {
	d := e.driver
	if d == nil {
		return
	}
	count := func(parts []Part) (n int) {
		for _, p := range parts {
			if p.Kind == Slice {
				n++
			}
		}
		return n
	}
	had, has, edit := count(e.before.Parts), count(e.Parts), e.slices
	// With no old slice left, the series starts afresh, whatever became of its keys.
	afresh := had == len(edit.removed) && had+has > 0
	if d.inPlace && has > 0 && slices.ContainsFunc(edit.removed, func(c *Content) bool { return len(c.Points) > 0 }) {
		afresh = false // The key is sound, and would be lost if the module refused to make it again.
	}
	if d.inPlace && !afresh && len(edit.removed) > 0 {
		edit = edit.difference()
	}
	for _, a := range edit.added {
		isNew := a.slice.Number >= e.before.NextNumber
		if !afresh && isNew == (a.before == 0) {
			d.form.check(do, series, a)
		}
	}
	for _, content := range edit.removed {
		d.form.remove(do, series, content)
	}
	if afresh {
		do("UNLINK", series.Keys.Root())
		if has > 0 {
			d.form.open(do, series)
		}
	}
	for _, a := range edit.added {
		d.form.add(do, series, a)
	}
}

// difference returns the edit less the points that it would remove and add again.
func (s sliceEdit) difference() (d sliceEdit) {
	staying, held := map[int64]bool{}, map[int64]uint64{}
	for _, a := range s.added {
		for _, p := range a.points {
			staying[p.Time] = true
		}
	}
	for _, content := range s.removed {
		if len(content.Points) == 0 { // It was not read, as all of it goes.
			d.removed = append(d.removed, content)
		}
		var leaving *Content
		for _, p := range content.Points {
			held[p.Time] = math.Float64bits(p.Value)
			if staying[p.Time] {
				leaving = nil
				continue
			}
			if leaving == nil {
				leaving = &Content{Part: Part{Span: point.Span{From: p.Time}}}
				d.removed = append(d.removed, leaving)
			}
			leaving.Part.Span.To = p.Time
		}
	}
	for _, a := range s.added {
		a.points = slices.DeleteFunc(slices.Clone(a.points), func(p point.Point) bool {
			bits, ok := held[p.Time]
			return ok && bits == math.Float64bits(p.Value)
		})
		if len(a.points) > 0 {
			d.added = append(d.added, a)
		}
	}
	return d
}
