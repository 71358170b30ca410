package main

import (
	"context"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/series"
)

// contender is one way to keep series in Redis, used as its own docs advise.
type contender interface {
	// write takes points of the series with consecutive indexes from first.
	write(ctx context.Context, first int, batch []series.Sample) error
	// settle finishes whatever write left to do.
	settle(ctx context.Context) error
	close() error
}

// reader is a contender that the read benchmarks can ask.
type reader interface {
	// readSeries returns how many points a series has, and their sum.
	readSeries(ctx context.Context, index int) (int, float64, error)
	// minuteAverages does the same for every series' 1-minute averages.
	minuteAverages(ctx context.Context, span series.Span) (int, float64, error)
}

// entrant makes a contender, ready to take the given series.
type entrant struct {
	name string
	open func(s *session, client redis.UniversalClient, ids []series.ID) contender
}

var (
	redoubt    = entrant{"Redoubt", openRedoubt(series.Settings{})}
	timeSeries = entrant{"RedisTimeSeries", openTimeSeries}
	sortedSets = entrant{"ZADD", openDirect(addToSortedSet)}
	hashes     = entrant{"HSET", openDirect(addToHash)}
)

// field returns Redoubt and those of the peers that can run.
func (s *session) field(ours entrant, peers ...entrant) []entrant {
	field := []entrant{ours}
	for _, peer := range peers {
		if !s.alone && (s.hasModule || !strings.HasPrefix(peer.name, timeSeries.name)) {
			field = append(field, peer)
		}
	}
	return field
}

type redoubtStore struct {
	db    *series.DB
	store *series.Store
	ids   []series.ID
}

func openRedoubt(settings series.Settings) func(*session, redis.UniversalClient, []series.ID) contender {
	return func(s *session, client redis.UniversalClient, ids []series.ID) contender {
		db, err := series.Open(s.ctx, client, series.Options{Prefix: s.prefix})
		s.check(err)
		store, err := db.Create(s.ctx, series.DefaultStore, settings)
		s.check(err)
		return &redoubtStore{db, store, ids}
	}
}

func (r *redoubtStore) write(ctx context.Context, _ int, batch []series.Sample) error {
	return r.store.Write(ctx, batch)
}
func (r *redoubtStore) settle(ctx context.Context) error { return r.store.Flush(ctx) }
func (r *redoubtStore) close() error                     { return r.db.Close() }

func (r *redoubtStore) readSeries(ctx context.Context, index int) (n int, sum float64, err error) {
	// By selector, as a user would, rather than by the ID, which is quicker.
	selector, err := series.ParseSelector(`temp{device="` + r.ids[index].Labels()["device"] + `"}`)
	if err != nil {
		return 0, 0, err
	}
	page, err := r.store.Range(ctx, series.RangeQuery{Selector: selector, Span: series.AllTime()})
	for _, s := range page.Series {
		for _, p := range s.Points {
			n, sum = n+1, sum+p.Value
		}
	}
	return n, sum, err
}

func (r *redoubtStore) minuteAverages(ctx context.Context, span series.Span) (n int, sum float64, err error) {
	answer, err := r.store.Aggregate(ctx, series.BucketQuery{Span: span, Step: "1m"})
	for _, s := range answer.Series {
		for _, v := range s.Values[0] {
			n, sum = n+1, sum+v
		}
	}
	return n, sum, err
}

// peer has a key for each series, and nothing to settle.
type peer struct {
	client redis.UniversalClient
	keys   []string
}

func newPeer(s *session, client redis.UniversalClient, n int) peer {
	p := peer{client: client}
	for i := range n {
		p.keys = append(p.keys, s.prefix+":"+strconv.Itoa(i))
	}
	return p
}

func (peer) settle(context.Context) error { return nil }
func (peer) close() error                 { return nil }

// A peer sends at most this many points in one pipeline or TS.MADD, since larger
// ones are no quicker.
const peerBatch = 1000

type direct struct {
	peer
	add func(ctx context.Context, pipe redis.Pipeliner, key string, s series.Sample)
}

func openDirect(add func(context.Context, redis.Pipeliner, string, series.Sample)) func(*session, redis.UniversalClient, []series.ID) contender {
	return func(s *session, client redis.UniversalClient, ids []series.ID) contender {
		return direct{newPeer(s, client, len(ids)), add}
	}
}

func addToSortedSet(ctx context.Context, pipe redis.Pipeliner, key string, s series.Sample) {
	ms := int64(s.Time / 1000)
	pipe.ZAdd(ctx, key, redis.Z{Score: float64(ms), Member: strconv.FormatInt(ms, 10) + ":" + strconv.FormatFloat(s.Value, 'f', -1, 64)})
}

// addToHash uses buckets of two minutes, which stay in the compact encoding.
func addToHash(ctx context.Context, pipe redis.Pipeliner, key string, s series.Sample) {
	second := int64(s.Time / 1e6)
	pipe.HSet(ctx, key+":"+strconv.FormatInt(second/120, 10), second%120, s.Value)
}

func (d direct) write(ctx context.Context, first int, batch []series.Sample) error {
	pipe := d.client.Pipeline()
	for i, sample := range batch {
		d.add(ctx, pipe, d.keys[first+i], sample)
		if pipe.Len() == peerBatch || i == len(batch)-1 {
			if _, err := pipe.Exec(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

type module struct{ peer }

func openTimeSeries(s *session, client redis.UniversalClient, ids []series.ID) contender {
	m := module{newPeer(s, client, len(ids))}
	pipe := client.Pipeline()
	for i, id := range ids {
		pipe.TSCreateWithArgs(s.ctx, m.keys[i], &redis.TSOptions{Labels: id.Labels(), DuplicatePolicy: "LAST"})
		if pipe.Len() == peerBatch || i == len(ids)-1 {
			_, err := pipe.Exec(s.ctx)
			s.check(err)
		}
	}
	return m
}

func (m module) write(ctx context.Context, first int, batch []series.Sample) error {
	if len(batch) == 1 {
		return m.client.TSAdd(ctx, m.keys[first], int64(batch[0].Time/1000), batch[0].Value).Err()
	}
	args := make([]any, 0, 1+3*peerBatch)
	for start := 0; start < len(batch); start += peerBatch {
		args = append(args[:0], "TS.MADD")
		for i, sample := range batch[start:min(start+peerBatch, len(batch))] {
			args = append(args, &m.keys[first+start+i], int64(sample.Time/1000), sample.Value)
		}
		if err := m.client.Process(ctx, redis.NewIntSliceCmd(ctx, args...)); err != nil {
			return err
		}
	}
	return nil
}

func (m module) readSeries(ctx context.Context, index int) (n int, sum float64, err error) {
	points, err := m.client.TSRange(ctx, m.keys[index], 0, 1<<62).Result()
	for _, p := range points {
		sum += p.Value
	}
	return len(points), sum, err
}

func (m module) minuteAverages(ctx context.Context, span series.Span) (n int, sum float64, err error) {
	answer, err := m.client.TSMRangeWithArgs(ctx, int(span.From/1000), int(span.To/1000), []string{"site=(site-0,site-1)"},
		&redis.TSMRangeOptions{Aggregators: []redis.Aggregator{redis.Avg}, BucketDuration: 60_000}).Result()
	for _, parts := range answer {
		for _, bucket := range parts[len(parts)-1].([]any) {
			n, sum = n+1, sum+bucket.([]any)[1].(float64)
		}
	}
	return n, sum, err
}
