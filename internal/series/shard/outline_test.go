package shard

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/redoubt/redoubt/internal/series/chunk"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
)

func TestAnOutlineIsNeverWrong(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	counts := map[verdict]int{}
	for range 300 {
		head := layout.NewHead()
		var all, tail []point.Point
		for run, at := 0, int64(10); run < 4; run++ {
			var points []point.Point
			for range 1 + random.IntN(5) {
				at += 1 + random.Int64N(5)
				points = append(points, point.Point{Time: at})
			}
			all = append(all, points...)
			if run == 0 {
				head.Parts = append(head.Parts, layout.Part{Span: point.SpanOf(points), Count: len(points)})
			} else {
				head.Tail, tail = append(head.Tail, chunk.Encode(points)), append(tail, points...)
			}
		}
		if random.IntN(3) == 0 {
			head.Expired = point.Span{From: 5, To: 5 + random.Int64N(30)}
		}
		for _, o := range []*outline{outlineOf(&head, nil), outlineOf(&head, tail)} {
			for range 50 {
				from := random.Int64N(70)
				span := point.Span{From: from, To: from + random.Int64N(8)}
				has := slices.ContainsFunc(all, func(p point.Point) bool { return span.Has(p.Time) && !head.Expired.Has(p.Time) })
				v := o.judge(span)
				counts[v]++
				if v == present && !has || v == absent && (has || span.Overlaps(head.Expired)) {
					t.Fatalf("%+v gives %v the verdict %d, with points %v and %v expired", o, span, v, all, head.Expired)
				}
			}
		}
	}
	if counts[present] < 1000 || counts[absent] < 1000 {
		t.Errorf("too few spans were decided: %v", counts)
	}
}
