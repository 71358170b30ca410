package bucket

import (
	"encoding/binary"
	"slices"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/column"
	"github.com/redoubt/redoubt/internal/series/point"
)

// A block's points are encoded in runs of this many, so that a reader can pass over some.
const pointsPerRun = 2048

// pointWriter gathers the points of whole buckets, and encodes them as it goes.
type pointWriter struct {
	span           point.Span
	buckets, count int
	times, values  []byte
	// open has those that are not encoded yet.
	open []point.Point
}

func (w *pointWriter) add(bucket point.Span, points []point.Point) {
	if w.buckets == 0 {
		w.span.From = bucket.From
	}
	w.span.To, w.buckets, w.count = bucket.To, w.buckets+1, w.count+len(points)
	for len(points) > 0 {
		n := min(len(points), pointsPerRun-len(w.open))
		w.open, points = append(w.open, points[:n]...), points[n:]
		if len(w.open) == pointsPerRun {
			w.closeRun()
		}
	}
}

func (w *pointWriter) size() int { return len(w.times) + len(w.values) }

func (w *pointWriter) closeRun() {
	n := len(w.open)
	if n == 0 {
		return
	}
	x := scratches.Get().(*scratch)
	defer scratches.Put(x)
	for i, p := range w.open {
		x.ints[i], x.floats[i] = p.Time-w.span.From, p.Value
	}
	w.times = x.codec.AppendInts(binary.AppendUvarint(w.times, uint64(n)), x.ints[:n], column.Thorough)
	x.column = x.codec.AppendFloats(x.column[:0], x.floats[:n], column.Thorough)
	if n == pointsPerRun { // Any other run is the last.
		w.values = binary.AppendUvarint(w.values, uint64(len(x.column)))
	}
	w.values, w.open = append(w.values, x.column...), w.open[:0]
}

func (w *pointWriter) encode() []byte {
	w.closeRun()
	return encodeBlock(formPoints, w.buckets, w.times, w.values)
}

// points returns all that have been added.
func (w *pointWriter) points() []point.Point {
	x := scratches.Get().(*scratch)
	defer scratches.Put(x)
	times, values := wire.NewReader(w.times), wire.NewReader(w.values)
	return append(x.readPoints(&times, &values, w.span.From, w.span), w.open...)
}

// readPoints returns those in span, in an array of their own. Bad input fails values.
func (x *scratch) readPoints(times, values *wire.Reader, start int64, span point.Span) (points []point.Point) {
	for len(times.Rest()) > 0 {
		n := times.Count(pointsPerRun)
		if n == 0 {
			times.Fail()
			break
		}
		x.codec.ReadInts(times, x.ints[:n])
		size := len(values.Rest())
		if n == pointsPerRun {
			size = values.Count(size)
		}
		run := wire.NewReader(values.Take(size))
		if !span.Overlaps(point.Span{From: start + x.ints[0], To: start + x.ints[n-1]}) {
			continue
		}
		x.codec.ReadFloats(&run, x.floats[:n])
		closeInto(values, &run)
		points = slices.Grow(points, n)
		for i, t := range x.ints[:n] {
			if span.Has(start + t) {
				points = append(points, point.Point{Time: start + t, Value: x.floats[i]})
			}
		}
	}
	closeInto(values, times)
	return points
}
