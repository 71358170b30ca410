package shard

import (
	"context"
	"maps"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/bucket"
	"github.com/redoubt/redoubt/internal/series/chunk"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
)

// Importer stores the history among exported records, and hands their points back. It does not
// trust the records. A bucket that a series has already is left as it is, so an import can be repeated.
type Importer struct {
	// MaxSeries, if not zero, is the most that the store may have. DryRun stores nothing.
	MaxSeries int
	DryRun    bool
	// AddKeys, if set, takes the keys among the records, before their points are handed back.
	AddKeys func(context.Context, []Key) error
	// Buckets counts those that have been read, and Yielded the series whose own points took the place of some.
	Buckets, Yielded int64

	set *Set
	// tiers is the last record of that kind.
	tiers   record
	waiting map[labels.ID]*arriving
	size    int
	keys    []Key
}

// NewImporter does no I/O.
func (set *Set) NewImporter() *Importer {
	return &Importer{set: set, waiting: map[labels.ID]*arriving{}}
}

// Add takes a record, which it may keep. For one of points, it returns their series and chunks,
// once the history before them is stored.
func (im *Importer) Add(ctx context.Context, data []byte) (labels.ID, []chunk.Chunk, error) {
	rec, err := parseRecord(data)
	if err != nil || !im.plausible(rec) {
		return labels.ID{}, nil, fault.Invalidf("a record is malformed; export the series again")
	}
	switch rec.kind {
	case tiersRecord:
		// If the series is waiting, that is with the tiers of a head that the export gave up on.
		im.tiers = rec
		delete(im.waiting, rec.id)
	case blockRecord:
		err = im.addBlock(ctx, rec)
	case keyRecord:
		if im.AddKeys != nil {
			im.keys = append(im.keys, Key{ID: rec.id, Attributes: rec.attributes})
		}
	default:
		return rec.id, rec.chunks, im.Flush(ctx)
	}
	return labels.ID{}, nil, err
}

func (im *Importer) plausible(rec record) bool {
	// Buckets may reach a little past the ends of time.
	const longestStep = 1 << 52
	times := point.Span{From: point.Always.From - longestStep, To: point.Always.To + longestStep}
	if id, err := labels.New(rec.id.Name(), maps.Collect(rec.id.All())); err != nil || id != rec.id {
		return false
	}
	switch rec.kind {
	case tiersRecord:
		for _, t := range rec.tiers {
			if t.Step > longestStep || !times.Has(t.Horizon) {
				return false
			}
		}
		return rec.expired.Empty() || times.Has(rec.expired.From) && rec.expired.To < point.Always.To
	case blockRecord:
		span, source := rec.block.Part.Span, layout.Head{Tiers: im.tiers.tiers}
		return rec.id == im.tiers.id && source.Tier(rec.step) != nil && !span.Empty() && times.Covers(span) && span.Align(rec.step) == span
	}
	return rec.kind != lateRecord
}

func (im *Importer) addBlock(ctx context.Context, rec record) error {
	if err := im.set.CheckTiers([]int64{rec.step}); err != nil {
		return err
	}
	header, _ := bucket.ReadHeader(rec.block.Data) // The record has parsed.
	im.Buckets += int64(header.Buckets)
	if im.waiting[rec.id] == nil {
		im.waiting[rec.id] = newArriving(rec.id)
		im.waiting[rec.id].add(im.tiers, im.set.Rules())
	}
	im.waiting[rec.id].add(rec, im.set.Rules())
	im.size += len(rec.block.Data)
	if im.size < waveBytes && len(im.waiting) < roundSeries {
		return nil
	}
	return im.Flush(ctx)
}

// Flush stores the keys and the history that have been added.
func (im *Importer) Flush(ctx context.Context) error {
	if keys := im.keys; len(keys) > 0 {
		im.keys = nil
		if err := im.AddKeys(ctx, keys); err != nil {
			return err
		}
	}
	if len(im.waiting) == 0 {
		return nil
	}
	set, waiting := im.set, im.waiting
	im.waiting, im.size = map[labels.ID]*arriving{}, 0
	if im.DryRun {
		return nil
	}
	var refused map[labels.ID]bool
	var err error
	if im.MaxSeries > 0 {
		if refused, err = set.Admit(ctx, maps.Keys(waiting), im.MaxSeries); err != nil {
			return err
		}
	}
	byShard := make([][]*arriving, set.Len())
	for id, a := range waiting {
		if refused[id] {
			return fault.Invalidf("store %s has no room for series %s; raise --max-series, and import again", set.Store, id)
		}
		byShard[set.ShardOf(id)] = append(byShard[set.ShardOf(id)], a)
	}
	err = set.eachInTurn(func(s *Shard) error {
		if len(byShard[s.index]) == 0 {
			return nil
		}
		if err := s.checkRoom(ctx); err != nil {
			return err
		}
		return s.withFolded(ctx, func(c *compactor) error { return c.receive(ctx, byShard[s.index]) })
	})
	for _, a := range waiting {
		if a.yielded {
			im.Yielded++
		}
	}
	return err
}
