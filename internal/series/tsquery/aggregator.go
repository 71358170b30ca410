// Package tsquery computes what the TS.* commands read: filtered samples, buckets and groups.
// It does no I/O. Its times are Unix milliseconds, as in those commands.
package tsquery

import (
	"math"
	"slices"
	"strings"
)

// Sample is a value at a time, in Unix milliseconds.
type Sample struct {
	Time  int64
	Value float64
}

// Aggregator turns a bucket's samples into one value. Rules store these numbers, so none may change.
type Aggregator uint8

// The aggregators. The zero value is none.
const (
	Min Aggregator = iota + 1
	Max
	Sum
	Avg
	Count
	First
	Last
	Range
	StdP
	StdS
	VarP
	VarS
	TWA
	CountNaN
	CountAll
)

var aggregatorNames = []string{
	Min: "min", Max: "max", Sum: "sum", Avg: "avg", Count: "count", First: "first", Last: "last", Range: "range",
	StdP: "std.p", StdS: "std.s", VarP: "var.p", VarS: "var.s", TWA: "twa", CountNaN: "countnan", CountAll: "countall",
}

// ParseAggregator looks an aggregator up by name, in any letter case.
func ParseAggregator(name string) (Aggregator, bool) {
	i := slices.Index(aggregatorNames, strings.ToLower(name))
	return Aggregator(max(i, 0)), i > 0
}

// Valid reports whether a is one of the aggregators.
func (a Aggregator) Valid() bool { return Min <= a && a <= CountAll }

// String returns the name of a valid aggregator, in lower case.
func (a Aggregator) String() string { return aggregatorNames[a] }

func (a Aggregator) counts() bool { return a == Count || a == CountNaN || a == CountAll }

// Grid cuts time into buckets of Width milliseconds, one of which starts at Align.
// Width is positive, and Align is not negative.
type Grid struct{ Width, Align int64 }

// Bucket returns the bucket that holds t: its first time, which is cut off at 0, and the next bucket's.
func (g Grid) Bucket(t int64) (start, end int64) {
	into := (t - g.Align) % g.Width
	if into < 0 {
		into += g.Width
	}
	return max(t-into, 0), t + min(g.Width-into, math.MaxInt64-t)
}
