package plan

import (
	"context"
	"errors"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/series"
)

// MeasureSeries is [Series], corrected by a sample in each layout that the server can hold.
func MeasureSeries(ctx context.Context, client redis.UniversalClient, w SeriesWorkload, h Hosting, s Sampling) (Forecast, error) {
	p, err := newSeriesPlan(w, h)
	if err != nil {
		return Forecast{}, err
	}
	if s, err = s.resolve(); err != nil {
		return Forecast{}, err
	}
	if s.File == nil {
		p.sample = p.generate(s.Items)
	} else if p.sample, err = p.readSample(ctx, s); err != nil {
		return Forecast{}, err
	}
	p.take(p.sample)
	if err := p.measure(ctx, client, p.hosting, s, p.trials); err != nil {
		return Forecast{}, err
	}
	return p.forecast(), nil
}

func (p *seriesPlan) trials(ctx context.Context, sc *scratch) (trials []trial, err error) {
	p.refused = map[string]string{}
	for _, name := range layout.Names {
		l := series.Layout(name)
		hashSlice, err := layout.Probe(ctx, sc.client, name)
		switch {
		case errors.Is(err, ErrInvalid) && l == series.Module:
			p.refused[name] = "this server lacks RedisTimeSeries"
			continue
		case errors.Is(err, ErrInvalid) && l == series.Hashes:
			p.refused[name] = "this server keeps no hash compact"
			continue
		case err != nil:
			return nil, err
		case p.refusal(l) != "":
			continue
		case l == series.Hashes:
			p.hashSlice = hashSlice
		}
		t := trial{name: name, model: storeOverhead, load: func(ctx context.Context) error { return p.load(ctx, sc, l) }}
		if l == series.Packed {
			t.mostPerObject = 40 // Servers differ by less than this in the cost of a key.
		}
		shape := p.shape(l, sc.prefix, scratchName, float64(len(p.sample)))
		for _, s := range p.sample {
			points, own := shape.series(s.profile, float64(len(s.points)))
			t.model, t.items = t.model.plus(points).plus(own), t.items+len(s.points)
		}
		trials = append(trials, t)
	}
	return trials, nil
}

// load stores the sample a stretch of time after another, as a running store's folds would.
func (p *seriesPlan) load(ctx context.Context, sc *scratch, l series.Layout) error {
	const pointsPerFold, mostInWrite = 128, 20_000
	db, err := series.Open(ctx, sc.client.Redis, series.Options{Prefix: sc.prefix, AllowEviction: true, NoUpkeep: true})
	if err != nil {
		return err
	}
	defer db.Close()
	store := db.Store(scratchName)
	err = finishing(ctx, func(ctx context.Context) error {
		_, err := db.Create(ctx, scratchName, series.Settings{Layout: l, Precision: p.precision(), Shards: 1, MaxAhead: -1})
		return err
	})
	if err != nil {
		return err
	}
	for from := 0; ; from += pointsPerFold {
		var stretch []series.Sample
		for _, s := range p.sample {
			for _, point := range s.points[min(from, len(s.points)):min(from+pointsPerFold, len(s.points))] {
				stretch = append(stretch, series.Sample{Series: series.ID(s.id), Time: series.Time(point.Time), Value: point.Value})
			}
		}
		if len(stretch) == 0 {
			return nil
		}
		for batch := range slices.Chunk(stretch, mostInWrite) {
			err := finishing(ctx, func(ctx context.Context) error {
				if err := store.Write(ctx, batch); err != nil {
					return err
				}
				return store.Flush(ctx)
			})
			if err != nil {
				return err
			}
		}
	}
}
