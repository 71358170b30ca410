package seriesapi

import (
	"cmp"
	"context"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/series"
)

// Adopt asks for the points of keys that another program wrote.
type Adopt struct {
	series.CopyOptions
	series.KeyFormat
	api.TimeZone
	Pattern    string `query:"pattern" flag:"-" doc:"Picks keys and takes them apart" example:"ts:{name}:{id}:*"`
	From       string `query:"from" value:"time" doc:"The first time to copy"`
	To         string `query:"to" value:"time" doc:"The last time to copy"`
	OffsetUnit string `query:"offset-unit" value:"unit" doc:"Take hash fields for offsets from {time}, in this unit, such as 1s"`
}

// Adopt copies keys into a store. They are in source or, if that is nil, on the
// store's own server. A copy that began and is not complete is a [*api.ReportError].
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
	a.Span, a.Zone, a.KeyFormat.OffsetUnit = &span, zone, offsetUnit
	report, err := s.db.Store(store).Adopt(ctx, series.AdoptOptions{Pattern: a.Pattern, Origin: source, Format: a.KeyFormat, CopyOptions: a.CopyOptions})
	copied := copiedOf(store, a.DryRun, report.CopyReport)
	copied.Keys, copied.Unreadable, copied.Ignored = &report.Keys, report.Unreadable, report.Ignored
	if report.Keys == 0 {
		copied.Note = "no key fits the pattern; check it against a key's whole name, and the server's database number"
	}
	return copied.conclude(report.Complete(), err)
}

// Migrate asks for a copy of a store in another layout or shard count, or from another server.
type Migrate struct {
	series.MigrateOptions
	To    string `query:"to" value:"name" doc:"The new store"`
	Since string `query:"since" value:"time" doc:"The first time to copy"`
	Until string `query:"until" value:"time" doc:"The last time to copy"`
}

// Migrate leaves store as it is. A copy that began and is not complete is a [*api.ReportError].
func (s *Service) Migrate(ctx context.Context, store string, m Migrate) (Copied, error) {
	if m.Origin != nil {
		m.To = cmp.Or(m.To, store)
	}
	if m.To == "" {
		return Copied{}, fault.Invalidf("a migration needs a new store; name it with --to")
	}
	span, err := parseSpan("--since", m.Since, "--until", m.Until, s.now(), nil)
	if err != nil {
		return Copied{}, err
	}
	m.Span = &span
	report, err := s.db.Migrate(ctx, store, m.To, m.MigrateOptions)
	copied := copiedOf(m.To, m.DryRun, report)
	copied.CaughtUp = m.Origin != nil && !m.DryRun && err == nil
	return copied.conclude(report.Complete(), err)
}

// Copied is the report of an adoption or a migration.
type Copied struct {
	Store    string `json:"store" doc:"The target"`
	DryRun   bool   `json:"dry_run"`
	Complete bool   `json:"complete" doc:"Whether the target has, or in a dry run would have, every point as the source has it"`
	CaughtUp bool   `json:"caught_up,omitempty" doc:"Whether a migration from another server had replayed all of its log"`
	Keys     *int64 `json:"keys,omitempty" doc:"Keys that fit an adoption's pattern"`
	series.CopyReport
	First       *Time             `json:"first,omitempty"`
	Last        *Time             `json:"last,omitempty"`
	Example     *Sample           `json:"example,omitempty" doc:"A point that is differing or missing"`
	Unreadable  []series.Omission `json:"unreadable,omitempty" doc:"Keys, or items of them, that gave no point"`
	Ignored     []series.Omission `json:"ignored,omitempty" doc:"Keys that only resemble the pattern, and Redoubt's own"`
	SourceBytes *int64            `json:"source_bytes,omitempty" doc:"The source's memory; absent where MEMORY USAGE is denied"`
	TargetBytes *int64            `json:"target_bytes,omitempty" doc:"The whole target's memory afterwards; absent in a dry run too"`
	Remark
}

func copiedOf(store string, dryRun bool, r series.CopyReport) Copied {
	c := Copied{Store: store, DryRun: dryRun, CopyReport: r, SourceBytes: api.KnownBytes(r.SourceBytes)}
	c.First, c.Last = ends(r.Points, r.Span)
	if r.Example.Series != (series.ID{}) {
		c.Example = new(sampleOf(r.Example))
	}
	if !dryRun {
		c.TargetBytes = api.KnownBytes(r.TargetBytes)
	}
	return c
}

func (c Copied) conclude(complete bool, err error) (Copied, error) {
	switch {
	case err != nil && c.Points == 0:
		return Copied{}, err
	case err != nil:
		c.TargetBytes = nil // It was never measured.
	case !complete:
		err = fault.Newf(api.ErrIncomplete, "the copy is not complete; correct what its report counts as unreadable, differing, refused or raced, and run it again")
	}
	c.Complete = err == nil
	return api.WithReport(c, err)
}
