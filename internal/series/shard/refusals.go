package shard

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// MaxCulprits is how many names are kept for a guard. Each takes the place that its
// hash gives it, so a flood of names costs no memory.
const MaxCulprits = 8

// Refused is what one guard has turned away, in all processes.
type Refused struct {
	Count int64
	// Reason is that of the last refusal.
	Reason string
	// Culprits has some of the series or queries, each with when it was last
	// refused, in Unix microseconds.
	Culprits map[string]int64
}

// CountRefusals adds to what a guard has refused. It tries once: the caller's own
// error is what reports it.
func (set *Set) CountRefusals(ctx context.Context, guard string, count int64, reason string, culprits []string) {
	key, fields := set.shards[0].keys.refusals(), []string{guard + ":reason", fmt.Sprintf("%.500s", reason)}
	for _, name := range culprits {
		fields = append(fields, fmt.Sprintf("%s:%d", guard, xxhash.Sum64String(name)%MaxCulprits), fmt.Sprintf("%d %.300s", set.Now(), name))
	}
	pipe := set.Client.Redis.Pipeline()
	pipe.HSet(ctx, key, fields)
	pipe.HIncrBy(ctx, key, guard, count)
	_, _ = pipe.Exec(ctx)
}

// Refusals returns that, by guard.
func (set *Set) Refusals(ctx context.Context) (map[string]Refused, error) {
	byGuard := map[string]Refused{}
	for _, s := range set.shards {
		fields, err := set.readHash(ctx, s.keys.refusals())
		if err != nil {
			return nil, err
		}
		for field, value := range fields {
			guard, part, _ := strings.Cut(field, ":")
			r := byGuard[guard]
			digits, name, _ := strings.Cut(value, " ")
			switch number, _ := strconv.ParseInt(digits, 10, 64); {
			case part == "":
				r.Count += number
			case part == "reason":
				r.Reason = value
			case r.Culprits == nil:
				r.Culprits = map[string]int64{name: number}
			default:
				r.Culprits[name] = number
			}
			byGuard[guard] = r
		}
	}
	return byGuard, nil
}
