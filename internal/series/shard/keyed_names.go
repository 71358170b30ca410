package shard

import (
	"context"
	"fmt"
	"slices"

	"github.com/redoubt/redoubt/internal/series/labels"
)

// This file keeps an ordinary write from giving one name two series.

// judgeNames returns the verdicts that appending the samples would meet now.
func (set *Set) judgeNames(ctx context.Context, samples []Sample) (Verdicts, error) {
	if err := set.RefreshKeys(ctx); err != nil {
		return nil, err
	}
	return set.nameVerdicts(samples), nil
}

// nameVerdicts goes by the mirrors. A name that is free goes to the first sample that has it.
func (set *Set) nameVerdicts(samples []Sample) Verdicts {
	verdicts, owners := Verdicts{}, map[string]labels.ID{}
	for _, s := range samples {
		name := s.Series.Name()
		owner, known := owners[name]
		if !known {
			owner = s.Series
			if key, found := set.Key(name); found {
				owner = key.ID
			}
			owners[name] = owner
		}
		if owner != s.Series {
			verdicts[s.key()] = Verdict{NameTaken: true, Refusal: fmt.Sprintf(
				"in a keyed store a name has one series, and this one's is %.200s; use those labels, another name or another store", owner)}
		}
	}
	return verdicts
}

// refuseTakenNames follows an attempt to register some of the entry's series.
func (p *part) refuseTakenNames(ctx context.Context, registered []labels.ID) error {
	s := p.shard
	unlisted := func(id labels.ID) bool {
		_, listed := s.catalog.lookup(id)
		return !listed
	}
	if !slices.ContainsFunc(registered, unlisted) {
		return nil
	}
	// The name may have been freed, or given these labels, since the mirror last caught up.
	if err := s.updateCatalog(ctx); err != nil {
		return err
	}
	p.obey(s.set.nameVerdicts(p.added()))
	return nil
}
