package layout

import (
	"github.com/redoubt/redoubt/internal/series/point"
)

// One edit must be a short step for Redis. These bound it.
const (
	// Of the packed layout: new points, and parts read and written again.
	portionSegmentPoints = 32 << 10
	portionRewrites      = 8
	// Of the others, where Redis works for each point. They rewrite one slice.
	portionSlicePoints = 250
	// Of a layout that is changed in place, where the points are late.
	portionLatePoints = 32
	// Parts that are only removed.
	portionRemovals = 64
)

// PortionEnd returns the time up to which a change can be applied in one edit. A nil
// driver is the packed layout.
func (h *Head) PortionEnd(c point.Change, d *Driver) int64 {
	through, points := point.Always.To, portionSegmentPoints
	if d != nil {
		points = portionSlicePoints
		if d.inPlace && len(c.Points) > 0 && c.Points[0].Time <= h.Span().To {
			points = portionLatePoints
		}
	}
	if len(c.Points) > points {
		through = c.Points[points-1].Time
	}
	if len(c.Deleted) == 0 && (len(c.Points) == 0 || c.Points[0].Time >= h.shareStart(len(h.Parts))) {
		return through
	}
	cost := 0
	for i, p := range h.Parts {
		share := h.share(i)
		if !touches(c.Within(share), p.Span) {
			continue
		}
		switch {
		case !mustRead(p, c, d):
			cost++
		case p.Kind == Slice:
			cost += portionRemovals
		default:
			cost += portionRemovals / portionRewrites
		}
		if cost >= portionRemovals {
			return min(through, max(share.To, p.Span.To))
		}
	}
	return through
}

// Needs returns the parts that applying the change must be given.
func (h *Head) Needs(c point.Change, d *Driver) (needs []Part) {
	joining := len(h.Parts) - len(h.joinable())
	for i, p := range h.Parts {
		if mustRead(p, c, d) && (i >= joining || touches(c.Within(h.share(i)), p.Span)) {
			needs = append(needs, p)
		}
	}
	return needs
}

// mustRead reports whether replacing a part takes its content.
func mustRead(p Part, c point.Change, d *Driver) bool {
	return !c.Erases(p.Span) || p.Kind == Slice && d.removesByPoint
}

func touches(share point.Change, span point.Span) bool {
	return len(share.Points) > 0 || share.Touches(span)
}

// share returns the times at which new points belong to part i or, if i is past
// the last, behind all parts. A shared time belongs to the later of two, where a
// repeat goes behind all that came before it.
func (h *Head) share(i int) point.Span {
	return point.Span{From: h.shareStart(i), To: h.shareStart(i+1) - 1}
}

func (h *Head) shareStart(i int) int64 {
	switch n := len(h.Parts); {
	case i == 0:
		return point.Always.From
	case i > n:
		return point.Always.To + 1
	case i == h.Runs():
		return h.Parts[i-1].Span.To + 1
	}
	before := h.Parts[i-1]
	span, _ := h.Run(i)
	// A gap belongs to the part before it, unless the one after is cheaper to change.
	if i == len(h.Parts) || before.Kind != h.Parts[i].Kind && h.Parts[i].Kind != Cold {
		return min(span.From, before.Span.To+1)
	}
	return span.From
}

// joinable returns the newest parts if they are enough small segments in a row.
func (h *Head) joinable() []Part {
	if len(h.Parts) < joinRun {
		return nil
	}
	run := h.Parts[len(h.Parts)-joinRun:]
	for _, p := range run {
		if p.Kind != Segment || p.Size > maxSegmentSize/2 || p.Count > maxSegmentCount/2 {
			return nil
		}
	}
	return run
}
