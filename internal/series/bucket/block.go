package bucket

import (
	"encoding/binary"
	"slices"
	"sort"
	"sync"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/column"
	"github.com/redoubt/redoubt/internal/series/point"
)

// Block is a run of one rollup tier's buckets. It holds their summaries or, where those
// would be larger, their points. docs/internals/series-formats.md has the bytes.
type Block struct {
	// Step is the tier's, and Span goes from the first bucket's start to the last one's end.
	Step int64
	Span point.Span
	Data []byte
}

type form int

const (
	formSummaries form = iota
	formPoints
	formOld
)

// The most buckets in a block of each form.
const (
	maxSummaries    = 1024
	maxPointBuckets = 16 << 10
	maxOldSummaries = 512
)

// A block starts with a number that gives its form and its count of buckets. Format 1
// had only the count, so the other forms' numbers are above any of those.
func encodeBlock(f form, count int, times, values []byte) []byte {
	buf := make([]byte, 0, 2*binary.MaxVarintLen32+len(times)+len(values))
	buf = binary.AppendUvarint(buf, uint64(maxOldSummaries+2*count+int(f)))
	return append(wire.AppendBytes(buf, times), values...)
}

func readHeader(r *wire.Reader) (f form, count int) {
	f, count = formOld, r.Count(maxOldSummaries+2*maxPointBuckets+1)
	if n := count - maxOldSummaries; n > 0 {
		f, count = form(n%2), n/2
	}
	if count == 0 || f == formSummaries && count > maxSummaries {
		r.Fail()
	}
	return f, count
}

// Header is what a block's first bytes say.
type Header struct {
	Buckets int
	// Old is set for a block of format 1, which does not keep a counter's resets.
	Old bool
	// Shared is how many of the first bytes depend only on the points' times. Series that
	// were scraped together have the same ones.
	Shared int
}

// ReadHeader reads the header of a block's data.
func ReadHeader(data []byte) (Header, error) {
	r := wire.NewReader(data)
	f, count := readHeader(&r)
	if f != formOld {
		r.Bytes()
	}
	return Header{Buckets: count, Old: f == formOld, Shared: len(data) - len(r.Rest())}, r.Err()
}

type scratch struct {
	codec  column.Codec
	ints   [pointsPerRun]int64
	floats [pointsPerRun]float64
	rows   [maxSummaries]row
	column []byte
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// Decode appends to dst the summaries that start in span, with as much as funcs need.
func (b Block) Decode(dst []Summary, span point.Span, funcs Funcs) ([]Summary, error) {
	x := scratches.Get().(*scratch)
	defer scratches.Put(x)
	r, had := wire.NewReader(b.Data), len(dst)
	f, count := readHeader(&r)
	if r.Err() != nil {
		return dst, r.Err()
	}
	switch f {
	case formPoints:
		times := wire.NewReader(r.Bytes())
		points := x.readPoints(&times, &r, b.Span.From, span.Intersect(b.Span).Align(b.Step))
		dst = summariseEach(dst, points, b.Step, funcs.needs())
	case formSummaries:
		dst = append(dst, make([]Summary, count)...)
		x.readSummaries(&r, dst[had:], b, funcs.needs())
	case formOld:
		dst = append(dst, make([]Summary, count)...)
		x.readOldSummaries(&r, dst[had:])
	}
	return dst[:had+len(within(dst[had:], span))], r.Close()
}

// summariseEach appends the summary of each bucket of the points, which they share.
func summariseEach(dst []Summary, points []point.Point, step int64, needs needs) []Summary {
	if n := len(points); n > 0 {
		dst = slices.Grow(dst, int(min(int64(n), (points[n-1].Time-points[0].Time)/step+2)))
	}
	for len(points) > 0 {
		start, n := point.Floor(points[0].Time, step), 1
		for n < len(points) && points[n].Time < start+step {
			n++
		}
		run := points[:n:n]
		dst, points = append(dst, Summary{Start: start, points: run}), points[n:]
		dst[len(dst)-1].summarise(run, sumOf(run), needs)
	}
	return dst
}

// within removes the ordered summaries that do not start in span, in place.
func within(summaries []Summary, span point.Span) []Summary {
	summaries = summaries[:sort.Search(len(summaries), func(i int) bool { return summaries[i].Start > span.To })]
	return slices.Delete(summaries, 0, sort.Search(len(summaries), func(i int) bool { return summaries[i].Start >= span.From }))
}

// Totals returns the summary of points that were added up elsewhere, for
// functions that need only totals. Their sum is high plus low.
func Totals(start, count int64, high, low, least, greatest float64) Summary {
	s := Summary{Start: start, Count: count, sum: sum{high, low}, min: least, max: greatest}
	s.mean = s.sum.value() / float64(count)
	return s
}
