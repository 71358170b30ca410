package layout

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strconv"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/point"
)

// Driver is a layout whose points plain Redis commands can read.
type Driver struct {
	Name string
	// PointBytes is about what a point costs in Redis.
	PointBytes int
	// What it can hold: several points at one time, times in microseconds, times
	// before 1970, and NaN and infinities.
	Ties, Microseconds, Negative, NonFinite bool
	// AddsUp is set if Totals works on its slices.
	AddsUp bool

	sliceLen int
	// removesByPoint is set if removing a slice takes its points' times.
	removesByPoint bool
	// inPlace is set if slices are only spans of one key. Each point that goes in
	// before its end is costly, so only what differs is written.
	inPlace bool
	form    form
}

// form is the commands of one layout.
type form interface {
	// open prepares a series that has no slices for its first.
	open(do Command, series Series)
	// check gives commands that change nothing, and fail if add would fail or add to
	// a slice that has lost points.
	check(do Command, series Series, a addition)
	add(do Command, series Series, a addition)
	remove(do Command, series Series, slice *Content)
	// read sets the contents' points, in order. What it cannot parse it leaves out,
	// for the checksum to notice.
	read(ctx context.Context, client redis.Cmdable, reads []SliceRead) error
}

// Command adds a command, whose key is its first argument, to an atomic step. ZCARD, HLEN
// and XLEN take the count that the key must have, and end the step if it has not.
type Command func(name, key string, args ...any)

// Series is a series as a driver needs it.
type Series struct {
	ID   labels.ID
	Keys Keys
	// Unit is the store's precision, in microseconds. Drivers write times in it.
	Unit int64
}

// Keys spells the keys of one series.
type Keys interface {
	// Root is the index of the series' slices, or its one RedisTimeSeries key.
	Root() string
	Slice(number uint64) string
	Point(time int64) string
}

// SliceRead is a slice to read into its Content.
type SliceRead struct {
	Series Series
	*Content
}

// Names lists the layouts.
var Names = []string{"packed", "zset", "hash", "stream", "string", "module"}

// DriverOf returns the driver of a layout, or nil for packed. hashSlice is the
// hash layout's slice length.
func DriverOf(name string, hashSlice int) *Driver {
	d, ok := map[string]Driver{
		"zset":   {PointBytes: 90, AddsUp: true, Ties: true, Microseconds: true, Negative: true, NonFinite: true, sliceLen: 1000, form: zsets{indexed{"ZCARD"}}},
		"hash":   {PointBytes: 16, Microseconds: true, Negative: true, NonFinite: true, sliceLen: hashSlice, form: hashes{indexed{"HLEN"}}},
		"stream": {PointBytes: 20, Ties: true, Microseconds: true, NonFinite: true, sliceLen: 500, form: streams{indexed{"XLEN"}}},
		"string": {PointBytes: 250, Microseconds: true, Negative: true, NonFinite: true, sliceLen: 250, form: stringKeys{indexed{"ZCARD"}}, removesByPoint: true},
		"module": {PointBytes: 6, sliceLen: 1000, form: module{}, inPlace: true},
	}[name]
	d.Name = name
	if !ok {
		return nil
	}
	return &d
}

// Refusal returns what about a point the layout cannot hold, or "".
func (d *Driver) Refusal(p point.Point, unit int64) string {
	const exactScores = 1 << 53
	switch {
	case p.Time < 0 && !d.Negative:
		return "a time before 1970"
	case max(p.Time, -p.Time)/unit > exactScores:
		return "microseconds before 1685 or after 2254"
	case !d.NonFinite && (math.IsNaN(p.Value) || math.IsInf(p.Value, 0)):
		return "NaN or an infinity"
	}
	return ""
}

// Read fetches slices. It returns go-redis's errors unchanged.
func (d *Driver) Read(ctx context.Context, client redis.Cmdable, reads []SliceRead) error {
	return d.form.read(ctx, client, reads)
}

// pipelined sends a command for each read in one round trip, and parses the replies.
// A key that is missing or of another type leaves its read empty, and fails no other.
func pipelined[C redis.Cmder](ctx context.Context, client redis.Cmdable, reads []SliceRead, queue func(redis.Pipeliner, SliceRead) C, parse func(SliceRead, C)) error {
	pipe := client.Pipeline()
	commands := make([]C, len(reads))
	for i, read := range reads {
		commands[i] = queue(pipe, read)
	}
	_, failure := pipe.Exec(ctx)
	if _, refused := errors.AsType[redis.Error](failure); failure != nil && !refused {
		return failure
	}
	for i, read := range reads {
		if err := commands[i].Err(); err == nil {
			parse(read, commands[i])
		} else if !redis.HasErrorPrefix(err, "TSDB: the key does not exist") && !redis.HasErrorPrefix(err, "WRONGTYPE") {
			return err
		}
	}
	return nil
}

// Probe checks that every primary can hold a layout. For the hash layout it
// returns how many fields stay in the compact encoding.
func Probe(ctx context.Context, client *redisx.Client, name string) (hashSlice int, err error) {
	const mostFields, cautiousFields, longestValue = 500, 128, 32
	var mu sync.Mutex
	err = client.EachPrimary(ctx, func(ctx context.Context, node redis.UniversalClient) error {
		switch name {
		case "module":
			// Any reply but "unknown command" shows that the module is there.
			if err := node.Do(ctx, "TS.INFO").Err(); redis.HasErrorPrefix(err, "unknown command") {
				return fault.Invalidf("the module layout needs RedisTimeSeries, which this server lacks; " +
					"use packed, which needs no module and less memory, or zset if other programs must read the points")
			}
		case "hash":
			config := node.ConfigGet(ctx, "hash-max-listpack-*").Val()
			fields, denied := strconv.Atoi(config["hash-max-listpack-entries"])
			if size, _ := strconv.Atoi(config["hash-max-listpack-value"]); denied != nil {
				fields = cautiousFields
			} else if fields < 16 || size < longestValue {
				return fault.Invalidf("this server keeps no useful hash compact; raise hash-max-listpack-entries to 128 and hash-max-listpack-value to 64, or use packed")
			}
			mu.Lock()
			defer mu.Unlock()
			hashSlice = min(cmp.Or(hashSlice, mostFields), fields)
		}
		return nil
	})
	return hashSlice, err
}
