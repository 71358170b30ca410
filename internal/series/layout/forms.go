package layout

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/series/point"
)

func (s Series) time(t int64) string { return strconv.FormatInt(t/s.Unit, 10) }

// parse adds a point given as text, if it is one.
func (r SliceRead) parse(time, value string) {
	t, badTime := strconv.ParseInt(time, 10, 64)
	if v, err := point.ParseValue(value); err == nil && badTime == nil {
		r.Points = append(r.Points, point.Point{Time: t * r.Series.Unit, Value: v})
	}
}

func (r SliceRead) key() string { return r.Series.Keys.Slice(r.Part.Number) }

// indexed keeps a sorted set of a series' slice numbers, scored by first time.
// Redoubt never reads it: it is how other programs find the slices.
type indexed struct {
	// count is the command that counts a slice's points.
	count string
}

func (indexed) open(Command, Series) {}

func (x indexed) check(do Command, series Series, a addition) {
	if a.before == 0 {
		do("ZCARD", series.Keys.Root(), 0)
	} else {
		do(x.count, series.Keys.Slice(a.slice.Number), a.before)
	}
}

func (indexed) list(do Command, series Series, a addition) (key string) {
	if a.before == 0 {
		do("UNLINK", series.Keys.Slice(a.slice.Number)) // After a lost head, numbers start again.
		do("ZADD", series.Keys.Root(), series.time(a.slice.Span.From), a.slice.Number)
	}
	return series.Keys.Slice(a.slice.Number)
}

func (indexed) remove(do Command, series Series, slice *Content) {
	do("ZREM", series.Keys.Root(), slice.Part.Number)
	do("UNLINK", series.Keys.Slice(slice.Part.Number))
}

// zsets have members TIME:VALUE:POSITION, scored by time. The position makes them
// unique, and orders those that share a time.
type zsets struct{ indexed }

func (z zsets) add(do Command, series Series, a addition) {
	args := make([]any, 0, 2*len(a.points))
	for i, p := range a.points {
		time := series.time(p.Time)
		args = append(args, time, time+":"+point.FormatValue(p.Value)+":"+strconv.Itoa(a.before+i))
	}
	do("ZADD", z.list(do, series, a), args...)
}

func (zsets) read(ctx context.Context, client redis.Cmdable, reads []SliceRead) error {
	position := func(member string) int {
		n, _ := strconv.Atoi(member[strings.LastIndexByte(member, ':')+1:])
		return n
	}
	return pipelined(ctx, client, reads,
		func(pipe redis.Pipeliner, r SliceRead) *redis.StringSliceCmd { return pipe.ZRange(ctx, r.key(), 0, -1) },
		func(r SliceRead, reply *redis.StringSliceCmd) {
			members := reply.Val()
			slices.SortFunc(members, func(a, b string) int { return position(a) - position(b) })
			r.Points = make([]point.Point, 0, len(members))
			for _, member := range members {
				time, rest, _ := strings.Cut(member, ":")
				value, _, _ := strings.Cut(rest, ":")
				r.parse(time, value)
			}
		})
}

// hashes map times to values, few enough to stay in the compact encoding.
type hashes struct{ indexed }

func (h hashes) add(do Command, series Series, a addition) {
	args := make([]any, 0, 2*len(a.points))
	for _, p := range a.points {
		args = append(args, series.time(p.Time), point.FormatValue(p.Value))
	}
	do("HSET", h.list(do, series, a), args...)
}

func (hashes) read(ctx context.Context, client redis.Cmdable, reads []SliceRead) error {
	return pipelined(ctx, client, reads,
		func(pipe redis.Pipeliner, r SliceRead) *redis.MapStringStringCmd { return pipe.HGetAll(ctx, r.key()) },
		func(r SliceRead, reply *redis.MapStringStringCmd) {
			r.Points = make([]point.Point, 0, len(reply.Val()))
			for time, value := range reply.Val() {
				r.parse(time, value)
			}
			slices.SortFunc(r.Points, func(a, b point.Point) int { return cmp.Compare(a.Time, b.Time) })
		})
}

// streams have ids TIME-POSITION, counting from 1 since 0-0 is no id.
type streams struct{ indexed }

func (s streams) add(do Command, series Series, a addition) {
	key := s.list(do, series, a)
	for i, p := range a.points {
		do("XADD", key, series.time(p.Time)+"-"+strconv.Itoa(a.before+i+1), "value", point.FormatValue(p.Value))
	}
}

func (streams) read(ctx context.Context, client redis.Cmdable, reads []SliceRead) error {
	return pipelined(ctx, client, reads,
		func(pipe redis.Pipeliner, r SliceRead) *redis.XMessageSliceCmd {
			return pipe.XRange(ctx, r.key(), "-", "+")
		},
		func(r SliceRead, reply *redis.XMessageSliceCmd) {
			r.Points = make([]point.Point, 0, len(reply.Val()))
			for _, m := range reply.Val() {
				time, _, _ := strings.Cut(m.ID, "-")
				value, _ := m.Values["value"].(string)
				r.parse(time, value)
			}
		})
}

// stringKeys have a key for each point. A slice is a sorted set of their times.
type stringKeys struct{ indexed }

func (s stringKeys) add(do Command, series Series, a addition) {
	args := make([]any, 0, 2*len(a.points))
	for _, p := range a.points {
		do("SET", series.Keys.Point(p.Time/series.Unit), point.FormatValue(p.Value))
		args = append(args, series.time(p.Time), series.time(p.Time))
	}
	do("ZADD", s.list(do, series, a), args...)
}

func (s stringKeys) remove(do Command, series Series, slice *Content) {
	for _, p := range slice.Points {
		do("UNLINK", series.Keys.Point(p.Time/series.Unit))
	}
	s.indexed.remove(do, series, slice)
}

func (stringKeys) read(ctx context.Context, client redis.Cmdable, reads []SliceRead) error {
	times := map[*Content][]string{}
	var found []SliceRead
	err := pipelined(ctx, client, reads,
		func(pipe redis.Pipeliner, r SliceRead) *redis.StringSliceCmd {
			return pipe.ZRange(ctx, r.key(), 0, int64(r.Part.Count-1))
		},
		func(r SliceRead, reply *redis.StringSliceCmd) {
			r.Points = nil
			if len(reply.Val()) > 0 {
				times[r.Content], found = reply.Val(), append(found, r)
			}
		})
	if err != nil {
		return err
	}
	return pipelined(ctx, client, found,
		func(pipe redis.Pipeliner, r SliceRead) *redis.SliceCmd {
			var keys []string
			for _, time := range times[r.Content] {
				t, _ := strconv.ParseInt(time, 10, 64)
				keys = append(keys, r.Series.Keys.Point(t))
			}
			return pipe.MGet(ctx, keys...)
		},
		func(r SliceRead, reply *redis.SliceCmd) {
			for i, value := range reply.Val() {
				text, _ := value.(string)
				r.parse(times[r.Content][i], text)
			}
		})
}

// module keeps a series in one RedisTimeSeries key, with its labels. A slice is
// only a span of that key.
type module struct{}

func (module) open(do Command, series Series) {
	// The server's defaults may expire points or ignore close ones. And the module looks for
	// each keyword among all arguments, so one that is not stated first may be found in a label.
	args := []any{"RETENTION", 0, "ENCODING", "COMPRESSED", "CHUNK_SIZE", 4096, "DUPLICATE_POLICY", "LAST", "IGNORE", 0, 0, "LABELS"}
	// The module refuses values with its filters' punctuation; the key's name has them all.
	label := func(name, value string) {
		if !strings.ContainsAny(value, "(),") {
			args = append(args, name, value)
		}
	}
	label("__name__", series.ID.Name())
	for name, value := range series.ID.All() {
		label(name, value)
	}
	do("TS.CREATE", series.Keys.Root(), args...)
}

// check has nothing to do: on a key that is not its own, the module changes nothing.
func (module) check(Command, Series, addition) {}

func (module) add(do Command, series Series, a addition) {
	key := series.Keys.Root()
	args := make([]any, 0, 3*len(a.points))
	for _, p := range a.points {
		args = append(args, key, series.time(p.Time), point.FormatValue(p.Value))
	}
	do("TS.MADD", key, args[1:]...)
}

func (module) remove(do Command, series Series, slice *Content) {
	do("TS.DEL", series.Keys.Root(), series.time(slice.Part.Span.From), series.time(slice.Part.Span.To))
}

func (module) read(ctx context.Context, client redis.Cmdable, reads []SliceRead) error {
	return pipelined(ctx, client, reads,
		func(pipe redis.Pipeliner, r SliceRead) *redis.TSTimestampValueSliceCmd {
			return pipe.TSRange(ctx, r.Series.Keys.Root(), int(r.Part.Span.From/r.Series.Unit), int(r.Part.Span.To/r.Series.Unit))
		},
		func(r SliceRead, reply *redis.TSTimestampValueSliceCmd) {
			r.Points = make([]point.Point, 0, len(reply.Val()))
			for _, p := range reply.Val() {
				r.Points = append(r.Points, point.Point{Time: p.Timestamp * r.Series.Unit, Value: p.Value})
			}
		})
}
