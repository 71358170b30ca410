package seriesapi

import (
	"cmp"
	"context"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/series"
)

// Copy is what [Adopt] and [Migrate] have in common.
type Copy struct {
	DryRun bool `query:"dry-run" doc:"Read, compare and report, but write and create nothing"`
	Rate   int  `query:"rate" doc:"The most points a second"`
	// Progress, if set, is called after each step.
	Progress func(series.CopyProgress)
}

// Adopt asks for the points of keys that another program wrote.
type Adopt struct {
	Copy
	Pattern     string   `query:"pattern" doc:"Picks keys and takes them apart" example:"ts:{name}:{id}:*"`
	From        string   `query:"from" doc:"First time to copy"`
	To          string   `query:"to" doc:"Last time to copy"`
	TZ          string   `query:"tz" doc:"IANA zone of times with no offset; the default is UTC"`
	Name        string   `query:"name" doc:"The series' name, where the pattern has none"`
	TimeUnit    string   `query:"time-unit" doc:"The unit of points' Unix times: s, ms, us or ns"`
	KeyTime     string   `query:"key-time" doc:"How a key's time is written: a unit, a layout such as %Y%m%d, or a bucket's length"`
	OffsetUnit  string   `query:"offset-unit" doc:"Makes hash fields offsets from the key's time, in a unit such as 1s"`
	TimeField   string   `query:"time-field" doc:"The stream field that holds the time"`
	ValueFields []string `query:"value-field,explode" doc:"The stream fields that become series"`
	LabelFields []string `query:"label-field,explode" doc:"The stream fields that become labels"`
}

// Adopt copies keys into a store. They are in source or, if that is nil, on the
// store's own server. A copy that began and is not complete is a [*CopyError].
func (s *Service) Adopt(ctx context.Context, store string, a Adopt, source redis.UniversalClient) (Copied, error) {
	if a.Pattern == "" {
		return Copied{}, fault.Invalidf("an adoption needs a pattern, such as ts:{name}:{id}:*")
	}
	zone, err := api.ParseZone(a.TZ)
	if err != nil {
		return Copied{}, err
	}
	span, spanErr := parseSpan("--from", a.From, "--to", a.To, s.now(), zone)
	offsetUnit, unitErr := parseDuration("--offset-unit", a.OffsetUnit, 0)
	if err := cmp.Or(spanErr, unitErr); err != nil {
		return Copied{}, err
	}
	report, err := s.db.Store(store).Adopt(ctx, series.AdoptOptions{
		Pattern: a.Pattern, Origin: source, CopyOptions: a.options(span),
		Format: series.KeyFormat{
			Name: a.Name, TimeUnit: a.TimeUnit, KeyTime: a.KeyTime, OffsetUnit: offsetUnit, Zone: zone,
			TimeField: a.TimeField, ValueFields: a.ValueFields, LabelFields: a.LabelFields,
		},
	})
	copied := copiedOf(store, a.DryRun, report.CopyReport)
	copied.Keys, copied.Unreadable, copied.Ignored = &report.Keys, omissionsOf(report.Unreadable), omissionsOf(report.Ignored)
	if report.Keys == 0 {
		copied.Note = "no key fits the pattern; check it against a key's whole name, and the server's database number"
	}
	return copied.conclude(report.Complete(), err)
}

// Migrate asks for a copy of a store in another layout or shard count.
type Migrate struct {
	Copy
	To     string `query:"to" doc:"The new store"`
	Layout string `query:"layout" doc:"Its layout; the default is the old store's"`
	Shards int    `query:"shards" doc:"Its shard count; the default is the old store's"`
	Since  string `query:"since" doc:"First time to copy"`
	Until  string `query:"until" doc:"Last time to copy"`
}

// Migrate leaves store as it is. A copy that began and is not complete is a [*CopyError].
func (s *Service) Migrate(ctx context.Context, store string, m Migrate) (Copied, error) {
	if m.To == "" {
		return Copied{}, fault.Invalidf("a migration needs a new store; name it with --to")
	}
	span, err := parseSpan("--since", m.Since, "--until", m.Until, s.now(), nil)
	if err != nil {
		return Copied{}, err
	}
	report, err := s.db.Migrate(ctx, store, m.To, series.MigrateOptions{Layout: series.Layout(m.Layout), Shards: m.Shards, CopyOptions: m.options(span)})
	return copiedOf(m.To, m.DryRun, report).conclude(report.Complete(), err)
}

func (c Copy) options(span series.Span) series.CopyOptions {
	return series.CopyOptions{DryRun: c.DryRun, Span: &span, Rate: c.Rate, Progress: c.Progress}
}
