package layout

import (
	"context"
	_ "embed"
	"math"
	"slices"
	"strconv"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/bucket"
)

var (
	//go:embed totals.lua
	totalsSource string
	totalsScript = redisx.NewScript(redisx.Reads, totalsSource)
)

// Totals has Redis add up slices of a layout that AddsUp, by buckets of a step
// or, for 0, whole. A bucket may come in several summaries. A slice that is not
// as its head says gives a *PartError.
func Totals(ctx context.Context, client *redisx.Client, series Series, parts []Part, step int64) (summaries []bucket.Summary, _ error) {
	// Redis runs a pipeline's scripts back to back, so it is kept short.
	const slicesPerTrip = 4
	for some := range slices.Chunk(parts, slicesPerTrip) {
		calls := make([]*redisx.Call, len(some))
		for i, p := range some {
			calls[i] = &redisx.Call{Script: totalsScript, Keys: []string{series.Keys.Slice(p.Number)}, Args: []any{p.Count, series.time(p.Span.To), step / series.Unit}}
		}
		if err := client.Run(ctx, calls...); err != nil {
			return nil, err
		}
		for i, call := range calls {
			if call.Reply[0] != "ok" {
				return nil, &PartError{some[i], wire.ErrChecksum}
			}
			for fields := range slices.Chunk(call.Reply[1:], 6) {
				summaries = append(summaries, bucket.Totals(int64(number(fields[0]))*series.Unit, int64(number(fields[1])),
					number(fields[2]), number(fields[3]), number(fields[4]), number(fields[5])))
			}
		}
	}
	return summaries, nil
}

// number reads what C's printf wrote, whose NaN may have a sign.
func number(text string) float64 {
	if v, err := strconv.ParseFloat(text, 64); err == nil {
		return v
	}
	return math.NaN()
}
