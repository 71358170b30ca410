package adopt

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/keyspace"
	"github.com/redoubt/redoubt/internal/series/shard"
	"github.com/redoubt/redoubt/internal/series/tsquery"
)

// This file reads RedisTimeSeries keys with their labels, settings, rules and expiry.

const errUnknownSetting flaw = "the key has a duplicate policy or a rule that this version does not know, or too many rules"

// wholeKeys is the state of that.
type wholeKeys struct {
	read map[string]bool
	// linked has the sources and destinations of the keys that have been read.
	linked []string
	// resp2 is a client of the source whose replies keep the order of labels and rules. In
	// RESP3 those are maps.
	resp2 redis.UniversalClient
}

func (w *wholeKeys) open(client redis.UniversalClient) error {
	switch c := client.(type) {
	case *redis.Client:
		options := *c.Options()
		options.Protocol, options.MaintNotificationsConfig = 2, nil
		w.resp2 = redis.NewClient(&options)
	case *redis.ClusterClient:
		options := *c.Options()
		options.Protocol, options.MaintNotificationsConfig = 2, nil
		w.resp2 = redis.NewClusterClient(&options)
	default:
		return fault.Invalidf("a %T cannot read keys for a keyed store; use a Client or a ClusterClient", client)
	}
	w.read = map[string]bool{}
	return nil
}

func (w *wholeKeys) close() {
	if w.resp2 != nil {
		_ = w.resp2.Close() // It has only read.
	}
}

func (r *reader) readWhole(ctx context.Context, k key) error {
	w := &r.whole
	if r.Format.Name != "" || r.Format.TimeUnit != "" {
		return fault.Invalidf("a keyed store takes a RedisTimeSeries key's name and timestamps as they are; leave out --name and --time-unit")
	}
	if w.resp2 == nil {
		if err := w.open(r.Client.Redis); err != nil {
			return err
		}
	}
	if w.read[k.text] {
		return nil
	}
	w.read[k.text] = true
	info, ttl, err := r.describe(ctx, k.text)
	if err != nil || info == nil {
		return err
	}
	a, known := attributesOf(info)
	if ttl >= 0 {
		a.ExpiresAt = r.Now()/1000 + ttl.Milliseconds()
	}
	id, stored, err := a.Encode(k.text)
	if err != nil {
		return r.settle(k, "", errBadID)
	}
	if !known || len(stored) > shard.MaxAttributes {
		return r.settle(k, "", errUnknownSetting)
	}
	r.survey.Whole = append(r.survey.Whole, shard.Key{ID: id, Attributes: stored})
	for _, rule := range a.Rules {
		w.linked = append(w.linked, rule.Destination)
	}
	if a.HasSource {
		w.linked = append(w.linked, a.Source)
	}
	return r.readSamples(ctx, k, id, info)
}

// describe returns a key's TS.INFO and time to live, or nil if it has gone.
func (r *reader) describe(ctx context.Context, key string) (info map[string]any, ttl time.Duration, _ error) {
	const gone = -2
	var fields []any
	err := r.Client.Retry(ctx, func() (err error) {
		pipe := r.whole.resp2.Pipeline()
		described, left := pipe.Do(ctx, "ts.info", key), pipe.PTTL(ctx, key)
		_, _ = pipe.Exec(ctx) // Each command keeps its error.
		ttl, err = left.Result()
		if err != nil || ttl == gone {
			return err
		}
		fields, err = described.Slice()
		return err
	})
	if err != nil || ttl == gone {
		return nil, 0, err
	}
	info = map[string]any{}
	for i := 0; i+1 < len(fields); i += 2 {
		info[fmt.Sprint(fields[i])] = fields[i+1]
	}
	return info, ttl, nil
}

// attributesOf leaves the default for a field that an old release of the module lacks.
func attributesOf(info map[string]any) (a keyspace.Attributes, known bool) {
	known = true
	a.Retention, _ = info["retentionTime"].(int64)
	a.ChunkSize, _ = info["chunkSize"].(int64)
	a.Uncompressed = info["chunkType"] == "uncompressed"
	if name, set := info["duplicatePolicy"].(string); set {
		a.Policy, known = keyspace.ParsePolicy(name)
	}
	a.Ignore.Time, _ = info["ignoreMaxTimeDiff"].(int64)
	a.Ignore.Value, _ = strconv.ParseFloat(fmt.Sprint(info["ignoreMaxValDiff"]), 64)
	a.Source, a.HasSource = info["sourceKey"].(string)
	for _, pair := range rows(info["labels"], 2) {
		a.Labels = append(a.Labels, keyspace.Label{Name: fmt.Sprint(pair[0]), Value: fmt.Sprint(pair[1])})
	}
	for _, row := range rows(info["rules"], 4) {
		aggregator, found := tsquery.ParseAggregator(fmt.Sprint(row[2]))
		rule := keyspace.Rule{Destination: fmt.Sprint(row[0]), Aggregator: aggregator}
		rule.Grid.Width, _ = row[1].(int64)
		rule.Grid.Align, _ = row[3].(int64)
		a.Rules, known = append(a.Rules, rule), known && found && rule.Grid.Width > 0
	}
	return a, known
}

// rows returns a reply that is a list of lists, with each cut or padded to a width.
func rows(reply any, width int) (all [][]any) {
	list, _ := reply.([]any)
	for _, item := range list {
		row, _ := item.([]any)
		all = append(all, append(row, make([]any, width)...)[:width])
	}
	return all
}

// readLinked reads the keys at the other ends of rules, whether or not they fit the pattern.
func (r *reader) readLinked(ctx context.Context) error {
	for w := &r.whole; len(w.linked) > 0; {
		k := key{text: w.linked[0]}
		w.linked = w.linked[1:]
		if w.read[k.text] {
			continue
		}
		types, err := r.inspect(ctx, []key{k})
		if err == nil && types[0].Val() == moduleType {
			r.survey.Keys++
			err = r.readWhole(ctx, k)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
