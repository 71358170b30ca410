package layout

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/redoubt/redoubt/internal/series/bucket"
	"github.com/redoubt/redoubt/internal/series/point"
)

const minute = 60e6

// rollNoise gives a tier blocks of n points that do not compress, one in each bucket from a time on.
func rollNoise(t *testing.T, e *Edit, step, from int64, n int) (end int64) {
	t.Helper()
	points, b := make([]point.Point, n), bucket.NewBuilder(step, math.MaxInt64)
	random := rand.New(rand.NewPCG(uint64(from), 0))
	for i := range points {
		points[i] = point.Point{Time: from + int64(i)*step + 7, Value: random.NormFloat64()}
	}
	cutter := bucket.NewCutter(bucket.Every(step), bucket.Mergeable, func(s *bucket.Summary) error { b.Add(s); return nil })
	if cutter.Add(points) != nil || cutter.Close(nil) != nil {
		t.Fatal("the cutter failed")
	}
	b.Flush()
	end = from + int64(n)*step
	e.ReplaceBlocks(step, point.Span{From: from, To: end - 1}, b.Blocks)
	return end
}

func TestAPackedDirectoryKeepsItsTiers(t *testing.T) {
	e := new(NewHead()).Edit(nil)
	e.AddTier(minute)
	e.AddTier(60 * minute)
	e.Expired, e.Late = point.Span{From: -60 * minute, To: -1}, point.Span{From: -12345, To: -1}
	end := int64(-60 * minute)
	for _, n := range []int{1, 200, 1000, 200, 200} {
		end = rollNoise(t, e, minute, end, n)
	}
	rollNoise(t, e, 60*minute, 0, 3)
	var kinds []Kind
	for _, b := range e.Tier(minute).Blocks {
		kinds = append(kinds, b.Kind)
	}
	if want := []Kind{Block, Block, Block, InlineBlock, InlineBlock}; !slices.Equal(kinds, want) || len(e.Put) != 3 {
		t.Errorf("the blocks are of the kinds %v, with %d keys; want %v", kinds, len(e.Put), want)
	}

	packed := e.PackDirectory()
	got, err := Unpack(JoinDirectory(SplitDirectory(packed)), nil, Commit{})
	got.NextNumber = e.NextNumber
	if diff := cmp.Diff(e.Head, got, cmp.AllowUnexported(Head{}, Part{}), cmpopts.EquateEmpty()); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%.2000s", err, diff)
	}

	if !e.RemoveTier(minute) || len(e.Drop) != 3 {
		t.Errorf("removing the tier drops %d keys, want 3", len(e.Drop))
	}
}

func TestOldBlocksAreStaleWhereThePointsRemain(t *testing.T) {
	h := NewHead()
	h.Expired = point.Span{From: 0, To: 29}
	h.Tiers = []Tier{{Step: 10, Stale: []point.Span{{From: 90, To: 999}}, Blocks: []Part{
		{Kind: OldBlock, Span: point.Span{From: 0, To: 19}},
		{Kind: OldBlock, Span: point.Span{From: 20, To: 49}},
		{Kind: Block, Span: point.Span{From: 50, To: 89}},
	}}}
	h.MarkOldBlocksStale()
	if got, want := h.Tiers[0].Stale, []point.Span{{From: 30, To: 49}, {From: 90, To: 999}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
