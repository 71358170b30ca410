package watch

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/redisx"
)

// LastRound says how old the watcher's knowledge is. It is all zero before the first round.
type LastRound struct {
	Looked     time.Time `json:"looked,omitzero" doc:"When the last round was"`
	AgeSeconds float64   `json:"age_seconds,omitempty" doc:"How long ago that was, by Redis's clock"`
	Overdue    bool      `json:"overdue,omitempty" doc:"Whether rounds are being missed, as they are while Redis is read-only"`
}

// slowRound is how long a round may take on top of its wait.
const slowRound = 5 * time.Second

func (w *Watcher) lastRound(s state) LastRound {
	if s.At.IsZero() {
		return LastRound{}
	}
	age := max(w.now().Sub(s.At), 0)
	// A server that has learnt of another's round hears of the next one up to an interval late.
	return LastRound{s.At, age.Seconds(), age > 2*w.Every+slowRound}
}

// Vitals is the memory of Redis now, and the totals of the last round.
type Vitals struct {
	UsedBytes  int64    `json:"used_bytes,omitempty" doc:"Of all primaries; absent where INFO is denied"`
	LimitBytes int64    `json:"limit_bytes,omitempty" doc:"Their maxmemory, or else their machines' memory"`
	Full       []string `json:"full,omitempty" doc:"The primaries that are within 1% of their maxmemory"`
	LastRound
	PointsPerSecond  *float64 `json:"points_per_second,omitempty" doc:"Written to all stores, between the last two rounds"`
	ChangesPerSecond *float64 `json:"changes_per_second,omitempty" doc:"Made to all blocklists, between the last two rounds"`
	StoreBytes       float64  `json:"store_bytes" doc:"An estimate of the memory of all folded points, at the last round"`
}

// Vitals costs each primary one INFO, and works while Redis takes no write.
func (w *Watcher) Vitals(ctx context.Context) (Vitals, error) {
	s, _ := parseState(w.shared.Load().state) // Only what parses is kept.
	totals := map[metric]float64{}
	for _, r := range s.readings(nil) {
		totals[r.Metric] += r.Value
	}
	v := Vitals{LastRound: w.lastRound(s), StoreBytes: totals[storeBytes]}
	if s.Round > 1 {
		v.PointsPerSecond, v.ChangesPerSecond = new(totals[pointRate]), new(totals[changeRate])
	}
	primaries, err := w.primaries(ctx)
	if err != nil {
		return Vitals{}, err
	}
	for _, name := range slices.Sorted(maps.Keys(primaries)) {
		m, err := redisx.Get(ctx, w.ledger.client, func() (memory, error) {
			m, err := memoryOf(ctx, primaries[name])
			if redisx.IsDenied(err) {
				return memory{}, nil
			}
			return m, err
		})
		if err != nil {
			return Vitals{}, err
		}
		v.UsedBytes += m.used
		v.LimitBytes += m.limit
		if m.full {
			v.Full = append(v.Full, name)
		}
	}
	return v, nil
}

// memory is that of one primary. bound names its limit, which is 0 if unknown.
type memory struct {
	used, limit int64
	bound       string
	full        bool
}

func memoryOf(ctx context.Context, node *redis.Client) (memory, error) {
	info, err := redisx.Info(ctx, node, "memory")
	number := func(field string) int64 {
		n, _ := strconv.ParseInt(info[field], 10, 64)
		return n
	}
	used, limit := number("used_memory"), number("maxmemory")
	if limit == 0 {
		return memory{used, number("total_system_memory"), "the machine's memory", false}, err
	}
	// One that refuses writes hovers about its limit, as its clients' buffers come and go.
	return memory{used, limit, "maxmemory", used-number("mem_not_counted_for_evict") >= limit-limit/100}, err
}
