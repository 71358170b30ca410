package series

import (
	"context"
	"slices"

	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// ImportPreview is the dry run of an [Import]: it counts what would be stored, rounded
// and refused, but writes and creates nothing. It does not count repeats, nor
// foresee the memory budget. Calls of Write must not overlap.
type ImportPreview struct {
	store    *Store
	settings Settings
	// series has those of the store and those that the import would add, if a cap makes that matter.
	series    map[labels.ID]bool
	databases []string
	report    ImportReport
}

// PreviewImport begins the dry run of an import.
func (s *Store) PreviewImport(ctx context.Context) (*ImportPreview, error) {
	settings, err := s.settings(ctx, emptyIfAbsent)
	if err != nil {
		return nil, err
	}
	p := &ImportPreview{store: s, settings: settings, series: map[labels.ID]bool{}}
	err = s.use(ctx, emptyIfAbsent, func(in *instance) (err error) {
		p.databases, err = in.shards.Databases(ctx)
		if err != nil || settings.MaxSeries == 0 {
			return err
		}
		ids, err := in.shards.Select(ctx, labels.Selector{})
		for _, id := range ids {
			p.series[id] = true
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}

// ClaimDatabase answers as [Store.ClaimDatabase] would, but only this preview keeps the claim.
func (p *ImportPreview) ClaimDatabase(_ context.Context, name string) (first bool, err error) {
	if err := checkClaim(name); err != nil {
		return false, err
	}
	if len(p.databases) == 0 {
		p.databases = []string{name}
	}
	return slices.Contains(p.databases, name), nil
}

// Write counts what [Import.Write] would do with the samples.
func (p *ImportPreview) Write(ctx context.Context, samples []Sample) error {
	if err := checkSamples(samples); err != nil {
		return err
	}
	sc := screening{samples: samples}
	driver := layout.DriverOf(string(p.settings.Layout), 0)
	sc.checkTimes(newTimeGuards(&p.settings, driver, Time(p.store.db.peer.Clock.Now())))
	var late shard.Verdicts
	err := p.store.use(ctx, emptyIfAbsent, func(in *instance) (err error) {
		in.refuseStuck(ctx, &sc)
		late, err = in.judge(ctx, samples)
		return err
	})
	if err != nil {
		return err
	}
	p.capSeries(&sc)
	for i := range sc.remaining {
		if v := late.Of(p.settings.Precision.stored(samples[i])); v.Refusal != "" {
			sc.refuse(i, guardOf(v), v.Refusal)
		} else {
			p.report.count(samples[i], p.settings.Precision, nil)
		}
	}
	for i, verdict := range sc.verdicts {
		if verdict.Guard != "" {
			p.report.refuse(samples[i], verdict.Guard, verdict.Reason)
		}
	}
	return nil
}

func (p *ImportPreview) capSeries(sc *screening) {
	limit := p.settings.MaxSeries
	if limit == 0 {
		return
	}
	reason := pastSeriesCap(limit)
	for i, id := range sc.remaining {
		switch {
		case p.series[id]:
		case len(p.series) < limit:
			p.series[id] = true
		default:
			sc.refuse(i, GuardSeries, reason)
		}
	}
}

// Finish returns the counts. It has the signature of [Import.Finish], and never fails.
func (p *ImportPreview) Finish(context.Context) (ImportReport, error) { return p.report, nil }
