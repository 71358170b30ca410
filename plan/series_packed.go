package plan

import (
	"math"

	"github.com/redoubt/redoubt/internal/series/chunk"
	"github.com/redoubt/redoubt/internal/series/page"
)

// The packed layout, as docs/internals/series-formats.md has it. Where a string ends depends
// on when the folds happened to come, so strings are counted at their average.

const (
	// These are the headers of a chunk, of its times and of its values.
	chunkHeader, timesHeader, valuesHeader = 15, 5, 6
	chunkOverhead                          = chunkHeader + timesHeader + valuesHeader
	// recordHeader is what a series takes in a page's block, and recordEntry each of its chunks.
	recordHeader, recordEntry = 2, 3
	// usualRounding is what the allocator adds to strings of all sizes.
	usualRounding = 1.09
	pageBlock     = 16 << 10
	// longestInPage is the bytes of values at which a tail or a rollup block gets a key.
	longestInPage = 2 << 10
)

// packed returns what n points of a series take.
func (s storeShape) packed(p seriesProfile, n float64) footprint {
	// A tail is sealed at the first merge after it is long enough, which is at about twice that.
	longest := min(longestInPage/p.values, 2*longestInPage/p.packed(), segmentPoints/2)
	if n < longest {
		return s.tail(p, n)
	}
	tail := min(n-longest, longest/2)
	return s.tail(p, tail).plus(s.segments(p, n-tail, min(2*longest, segmentPoints/2)))
}

// tail is for points in the page, where neighbours share their times.
func (s storeShape) tail(p seriesProfile, n float64) footprint {
	chunks := math.Ceil(n / chunk.MaxPoints)
	clocks := p.ownClocks * (chunks*(chunkHeader+timesHeader)/2 + n*p.times)
	return s.inPage(recordHeader + chunks*(recordEntry+valuesHeader) + n*p.values + clocks)
}

// inPage returns a series' share of its page's blocks, if each series has so many bytes in them.
func (s storeShape) inPage(bytes float64) footprint {
	const manifestEntry = 26
	neighbours := min(s.count, page.Size)
	all := neighbours * bytes
	// A block ends before the first record that does not fit.
	full := max(math.Floor(pageBlock/bytes), 1) * bytes
	blocks := sliced(all, full, func(size float64) footprint {
		return key(s.prefix+float64(len("p::00"))+digits(s.count/page.Size), manifestEntry+max(size, min(usualRounding*size, pageBlock)))
	})
	return blocks.times(1 / neighbours)
}

// segments follows the fold, which seals about so many points at a time, and joins
// every eight small segments.
func (s storeShape) segments(p seriesProfile, n, sealed float64) footprint {
	// Merges join whole chunks, which leaves them about three quarters full.
	const joinRun, mostBytes, usualChunk = 8, 32 << 10, 0.75 * chunk.MaxPoints
	perPoint := p.packed() + chunkOverhead/usualChunk
	joined := 0.75 * min(mostBytes/perPoint, segmentPoints)
	keys := max(min(n/sealed, joinRun/2+n/joined), 1)
	return key(s.partKey(), directoryEntry).times(keys).plus(footprint{bytes: usualRounding * n * perPoint})
}

// catalog returns a series' share of its page of the catalog and, in the packed
// layout, of that page's manifest.
func (s storeShape) catalog(p seriesProfile, packed bool) footprint {
	const filterField, emptyManifest = 12, 40
	name := s.prefix + float64(len("page:")) + digits(s.count/page.Size)
	keys := key(name, filterField)
	if packed {
		keys = keys.plus(key(name, emptyManifest))
	}
	return keys.times(1 / min(s.count, page.Size)).plus(footprint{bytes: usualRounding * p.catalog})
}
