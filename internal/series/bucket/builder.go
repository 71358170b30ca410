package bucket

import (
	"slices"

	"github.com/redoubt/redoubt/internal/series/point"
)

const (
	// Buckets with no more points than this, on average, keep them. Their summaries would
	// rarely be smaller, and a block that has lost its points cannot have them back.
	fewPoints = 16
	// A block of points ends once it has this many, or this many bytes. The newest block is
	// written again whenever it grows.
	maxBlockPoints = 64 << 10
	fullBlockSize  = 8 << 10
	// Fewer buckets than this are not worth ending a block of summaries for.
	leastPointBuckets = 32
)

// Builder makes a tier's blocks, each in the form that suits its buckets.
type Builder struct {
	// Blocks has the finished ones, in order.
	Blocks []Block

	step, longest int64
	// What is in no block yet is summaries, and then later buckets that still have their points.
	summaries []Summary
	later     pointWriter
}

// NewBuilder returns a builder whose blocks span at most longest microseconds.
func NewBuilder(step, longest int64) *Builder { return &Builder{step: step, longest: longest} }

// HasRoom reports whether a stored block may be able to take the next bucket.
func (b *Builder) HasRoom(span point.Span, buckets, size int) bool {
	return span.To+1-span.From < b.longest && buckets < maxPointBuckets && (size < fullBlockSize || buckets < maxSummaries)
}

// Add takes the next bucket, from a cutter for [Mergeable].
func (b *Builder) Add(s *Summary) {
	if b.tooLong(s.Start) {
		b.Flush()
	}
	if w := &b.later; w.size() >= fullBlockSize || w.count >= maxBlockPoints || w.buckets == maxPointBuckets {
		b.settle()
	}
	// A dense bucket follows the choice that has been made for those before it.
	points := s.Points()
	if points == nil || len(points) > fewPoints && len(b.summaries) > 0 && b.later.buckets < leastPointBuckets {
		b.settle()
		b.addSummary(s)
		return
	}
	b.later.add(point.Span{From: s.Start, To: s.Start + b.step - 1}, points)
}

func (b *Builder) tooLong(start int64) bool {
	if len(b.summaries) > 0 {
		return start-b.summaries[0].Start >= b.longest
	}
	return b.later.buckets > 0 && start-b.later.span.From >= b.longest
}

// Flush puts all that has been added into Blocks.
func (b *Builder) Flush() {
	b.settle()
	b.closeSummaries()
	b.summaries, b.later = nil, pointWriter{}
}

func (b *Builder) addSummary(s *Summary) {
	if len(b.summaries) == maxSummaries {
		b.closeSummaries()
	}
	b.summaries = append(b.summaries, *s)
	b.summaries[len(b.summaries)-1].points = nil
}

func (b *Builder) closeSummaries() {
	if len(b.summaries) > 0 {
		b.Blocks, b.summaries = append(b.Blocks, summaryBlock(b.step, b.summaries)), b.summaries[:0]
	}
}

// settle makes the later buckets a block of points, or else adds them to the summaries.
func (b *Builder) settle() {
	w := b.later
	if w.buckets == 0 {
		return
	}
	b.later = pointWriter{open: w.open[:0]}
	ownBlock, sparse := len(b.summaries) == 0 || w.buckets >= leastPointBuckets, w.count <= fewPoints*w.buckets
	var summaries []Summary
	if !ownBlock || !sparse {
		summaries = summariseEach(nil, w.points(), b.step, Mergeable.needs())
	}
	if ownBlock {
		if data := w.encode(); sparse || len(data) <= b.sizeOf(summaries) {
			b.closeSummaries()
			b.Blocks = append(b.Blocks, Block{Step: b.step, Span: w.span, Data: data})
			return
		}
	}
	for i := range summaries {
		b.addSummary(&summaries[i])
	}
}

func (b *Builder) sizeOf(summaries []Summary) (size int) {
	for some := range slices.Chunk(summaries, maxSummaries) {
		size += len(summaryBlock(b.step, some).Data)
	}
	return size
}
