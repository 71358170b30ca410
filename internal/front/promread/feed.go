package promread

import (
	"github.com/prometheus/prometheus/promql"

	"github.com/redoubt/redoubt/internal/series/bucket"
	"github.com/redoubt/redoubt/internal/series/point"
)

// feed works out a function for a series that comes in parts, in order of time. If cells can
// answer it, a slider holds those of one window. Otherwise the feed holds that window's samples.
type feed struct {
	*frame
	holding *holding
	slider  *slider

	pending []promql.FPoint
	// kept is how many were pending after the last evaluation, and due is the next window.
	kept, due int
	values    row
	charged   int

	// expired is set if rollups are all that remains of some of the windows.
	expired bool
	// shortcut is set if it takes rollups where something finer exists. Then counted is how
	// many points it has been given, in any form, of those that still exist in checked.
	shortcut bool
	checked  point.Span
	counted  int
}

func newFeed(f *frame, h *holding) *feed {
	fed := &feed{frame: f, holding: h, checked: point.Never}
	if f.of != nil {
		fed.slider = f.newSlider()
	}
	return fed
}

func (f *feed) addPoints(points []point.Point) error {
	if !f.checked.Empty() {
		f.counted += len(point.Within(points, f.checked))
	}
	if f.slider != nil {
		f.load(points)
		f.slider.addSamples(f.converted)
		return f.slider.charge(f.holding)
	}
	f.pending = appendSamples(f.pending, points, false)
	// A kernel starts afresh on the samples that were kept, so it waits for as many new ones.
	if n := len(f.pending); n > 0 && (n >= 2*f.kept || int64(n) > f.reader.PointBudget) {
		if err := f.advance(f.windows.next(f.pending[n-1].T)); err != nil {
			return err
		}
	}
	if err := f.admit(f.subject(), int64(f.kept)); err != nil {
		return err
	}
	return f.charge()
}

func (f *feed) addBuckets(summaries []bucket.Summary, step int64) error {
	for i := range summaries {
		if first, _ := summaries[i].Ends(); f.checked.Has(first.Time) {
			f.counted += int(summaries[i].Count)
		}
	}
	f.slider.addBuckets(summaries, millis(step))
	return f.slider.charge(f.holding)
}

// advance works out the windows before end, and drops the samples that only they have.
func (f *feed) advance(end int) error {
	f.pending = f.admitTies(f.pending)
	f.place(f.pending, f.due, end)
	r, err := f.evaluate(f.pending)
	for i, v := range r.values {
		if !isAbsent(v) {
			f.values.set(r.from+i, v)
		}
	}
	f.due = end
	f.pending = append(f.pending[:0], f.pending[countUpTo(f.pending, f.windows.start(end)):]...)
	f.kept = len(f.pending)
	return err
}

func (f *feed) charge() error {
	more := len(f.pending) + len(f.values.values)/2 - f.charged
	f.charged += more
	return f.holding.add(more)
}

func (f *feed) finish() error {
	if f.slider != nil {
		f.slider.finish()
		return f.slider.charge(f.holding)
	}
	return f.advance(f.windows.count)
}

func (f *feed) result() row {
	if f.slider != nil {
		return f.slider.row
	}
	return f.values
}

func (f *feed) release() error {
	if f.slider != nil {
		f.charged = f.slider.charged
	}
	return f.holding.add(-f.charged)
}
