package seriesapi

import (
	"context"
	"math"
	"strconv"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/series"
)

// Identity names a series both as text and in parts.
type Identity struct {
	ID     series.ID         `json:"-"`
	Series string            `json:"series" example:"temp{room=\"A1\"}"`
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels"`
}

func identify(id series.ID) Identity { return Identity{id, id.String(), id.Name(), id.Labels()} }

// describeEach returns what describe makes of each item and the identity of its series,
// whose map of labels takes many times the memory of the id.
func describeEach[Item, Described any](ctx context.Context, items []Item, idOf func(Item) series.ID, describe func(Item, Identity) Described) ([]Described, error) {
	const identityBytes = 512
	bytes := 0
	for _, item := range items {
		bytes += identityBytes + idOf(item).Size()
	}
	if err := budget.Of(ctx).Meter().Await(ctx, int64(bytes)); err != nil {
		return nil, err
	}
	described := make([]Described, len(items))
	for i, item := range items {
		described[i] = describe(item, identify(idOf(item)))
	}
	return described, nil
}

// Time encodes as RFC 3339 in UTC.
type Time series.Time

// MarshalJSON implements [json.Marshaler].
func (t Time) MarshalJSON() ([]byte, error) { return appendTime(nil, series.Time(t)), nil }

func appendTime(dst []byte, t series.Time) []byte {
	return append(timetext.Append(append(dst, '"'), t.UTC()), '"')
}

// Span is the times from one to another, both included.
type Span struct {
	From Time `json:"from"`
	To   Time `json:"to"`
}

func spanOf(span *series.Span) *Span {
	if span == nil {
		return nil
	}
	return &Span{Time(span.From), Time(span.To)}
}

// Sample is a point with its series.
type Sample struct {
	Identity
	Time  Time  `json:"time"`
	Value Value `json:"value"`
}

func sampleOf(s series.Sample) Sample {
	return Sample{identify(s.Series), Time(s.Time), Value(s.Value)}
}

func samplesOf(ctx context.Context, samples []series.Sample) ([]Sample, error) {
	return describeEach(ctx, samples, func(s series.Sample) series.ID { return s.Series },
		func(s series.Sample, who Identity) Sample { return Sample{who, Time(s.Time), Value(s.Value)} })
}

// Value encodes bit for bit: as a number, or as a string where JSON has none.
type Value float64

// MarshalJSON implements [json.Marshaler].
func (v Value) MarshalJSON() ([]byte, error) { return appendValue(nil, float64(v)), nil }

func appendValue(dst []byte, v float64) []byte {
	switch text := series.FormatValue(v); {
	case math.IsNaN(v) || math.IsInf(v, 0):
		return strconv.AppendQuote(dst, text)
	case text == "-0":
		return append(dst, "-0.0"...) // Many decoders read -0 as an integer, which has no sign.
	default:
		return append(dst, text...)
	}
}

// Points encodes as [{"time":T,"value":V},…].
type Points []series.Point

// MarshalJSON implements [json.Marshaler].
func (ps Points) MarshalJSON() ([]byte, error) {
	dst := []byte{'['}
	for i, p := range ps {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(appendPointMembers(append(dst, '{'), p), '}')
	}
	return append(dst, ']'), nil
}

func appendPointMembers(dst []byte, p series.Point) []byte {
	dst = appendTime(append(dst, `"time":`...), p.Time)
	return appendValue(append(dst, `,"value":`...), p.Value)
}

// Buckets encodes as [{"time":T,"avg":V,"max":V},…], with null for what is undefined.
type Buckets struct {
	Aggregations []series.Aggregation
	Starts       []series.Time
	// Values[a][b] is aggregation a of bucket b.
	Values [][]float64
}

// MarshalJSON implements [json.Marshaler].
func (bs Buckets) MarshalJSON() ([]byte, error) {
	dst := []byte{'['}
	for b, start := range bs.Starts {
		if b > 0 {
			dst = append(dst, ',')
		}
		dst = appendTime(append(dst, `{"time":`...), start)
		for a, name := range bs.Aggregations {
			dst = append(strconv.AppendQuote(append(dst, ','), string(name)), ':')
			if v := bs.Values[a][b]; math.IsNaN(v) {
				dst = append(dst, "null"...)
			} else {
				dst = appendValue(dst, v)
			}
		}
		dst = append(dst, '}')
	}
	return append(dst, ']'), nil
}
