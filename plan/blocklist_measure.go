package plan

import (
	"context"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"net/netip"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banpage"
	"github.com/redoubt/redoubt/internal/files/listfile"
)

// MeasureBlocklist is [Blocklist], corrected by a sample in each structure. It writes a
// list's pages itself, so that even a Bloom filter needs no SQL database.
func MeasureBlocklist(ctx context.Context, client redis.UniversalClient, w BlocklistWorkload, h Hosting, s Sampling) (Forecast, error) {
	p, err := newListPlan(w, h)
	if err != nil {
		return Forecast{}, err
	}
	if s, err = s.resolve(); err != nil {
		return Forecast{}, err
	}
	if s.File == nil {
		p.entries = p.generate(s.Items)
	} else if p.entries, err = p.readSample(ctx, s); err != nil {
		return Forecast{}, err
	}
	if err := p.measure(ctx, client, p.hosting, s, p.trials); err != nil {
		return Forecast{}, err
	}
	// A file that is only part of the list is sparser than the list will be.
	if s.File != nil && p.HighestID > 0 {
		p.entries = p.generate(s.Items)
	}
	return p.forecast(), nil
}

func (p *listPlan) trials(_ context.Context, sc *scratch) (trials []trial, _ error) {
	const pagesPerStep = 500
	for _, s := range structures {
		l := hashEntries(s, p.entries)
		if !l.applies(s) {
			continue
		}
		pages, _ := l.pages(banpage.LevelFor(l.weight))
		name := func(i int) string { return sc.page(int64(len(pages) + i)) }
		t := trial{name: string(s), items: len(l.entries)}
		for i, page := range pages {
			t.model = t.model.plus(stringKey(float64(len(name(i))), float64(len(page))))
		}
		t.load = func(ctx context.Context) (err error) {
			for from := 0; from < len(pages) && err == nil; from += pagesPerStep {
				values := map[string]string{}
				for i, page := range pages[from:min(from+pagesPerStep, len(pages))] {
					values[name(from+i)] = page
				}
				err = finishing(ctx, func(ctx context.Context) error { return sc.set(ctx, values) })
			}
			return err
		}
		trials = append(trials, t)
	}
	return trials, nil
}

// note is that of an imported ban.
func (p *listPlan) note() ban.Note {
	note := ban.Note{Action: ban.Ban, Source: "import", Reason: "listed for repeated abuse", Operator: "security", Created: sampleEpoch.UnixMilli(), Expires: ban.Never}
	if p.Expiring {
		note.Expires = note.Created + amount.Day.Milliseconds()
	}
	return note
}

// dated gives each entry times of its own, if bans are made singly. A page spends bits on
// how far apart those are: a day for bans that last one, and else a year.
func (p *listPlan) dated(entries []ban.Entry) []ban.Entry {
	random, span := newRandom(), 365*amount.Day.Milliseconds()
	if p.Expiring {
		span = amount.Day.Milliseconds()
	}
	for i := 0; i < len(entries) && p.Singly; i++ {
		note, later := *entries[i].Note, random.Int64N(span)
		note.Created += later
		if note.Expires != ban.Never {
			note.Expires += later
		}
		entries[i].Note = &note
	}
	return entries
}

// generate makes about so many of the workload's entries.
func (p *listPlan) generate(items int) (entries []ban.Entry) {
	random, note := newRandom(), p.note()
	for items = int(min(int64(items), p.Entries)); len(entries) < items; {
		for _, key := range p.randomKeys(random) {
			entries = append(entries, ban.Entry{Key: key, Note: &note})
		}
	}
	return p.dated(entries)
}

// randomKeys returns those of one hash.
func (p *listPlan) randomKeys(random *rand.Rand) (keys []ban.Key) {
	var raw [16]byte
	binary.BigEndian.PutUint64(raw[:], random.Uint64()>>3|1<<61)
	binary.BigEndian.PutUint64(raw[8:], random.Uint64())
	switch {
	case p.Kind == IPv4:
		return []ban.Key{ban.Key(ban.AppendAddress(nil, netip.AddrFrom4([4]byte(raw[12:]))))}
	case p.Kind == IPv6:
		return []ban.Key{ban.Key(ban.AppendAddress(nil, netip.AddrFrom16(raw)))}
	case p.Kind == Devices:
		key, _ := ban.ParseKey(ban.Device, randomUUID(random)) // A UUID is always valid.
		return []ban.Key{key}
	case p.HighestID == 0:
		return []ban.Key{ban.NumberKey(random.Uint64() >> 1)}
	}
	// A bitmap's size depends on how full its blocks are, so they are sampled whole, and
	// only those that have an id: the first is hashed as if there had to be one.
	const blockIDs = 1 << ban.BlockBits
	first, span := random.Int64N(p.HighestID)/blockIDs*blockIDs, float64(min(blockIDs, p.HighestID))
	logAbsent := math.Log1p(-float64(p.Entries) / float64(p.HighestID))
	skip := func(chance float64) float64 { return math.Floor(math.Log1p(-chance*random.Float64()) / logAbsent) }
	for at := skip(-math.Expm1(span * logAbsent)); at < span; at += 1 + skip(1) {
		keys = append(keys, ban.NumberKey(uint64(first)+uint64(at)))
	}
	return keys
}

// readSample keeps the entries of the lowest hashes, which are a random choice that
// leaves a bitmap's blocks whole.
func (p *listPlan) readSample(ctx context.Context, s Sampling) ([]ban.Entry, error) {
	options := listfile.Options{
		Kind: map[EntryKind]ban.Kind{Users: ban.User, Devices: ban.Device}[p.Kind], Column: s.Column, Zone: s.Zone, Note: p.note(), KeepPrivate: true,
	}
	hasher, highest := ban.Hasher{Seed: 1 << 32, Blocks: true}, ban.End
	var kept []ban.Hashed
	shrink := func() {
		if len(kept) > s.Items {
			ban.Sort(kept, ban.Compare)
			kept = kept[:s.Items]
			highest = kept[s.Items-1].Hash
		}
	}
	rows := rowLimit{ctx: ctx}
	summary, err := listfile.Read(s.File, options, func(e ban.Entry) error {
		if at := hasher.Hash(e.Key); at <= highest {
			kept = append(kept, ban.Hashed{Hash: at, Entry: e})
			if len(kept) == 2*s.Items {
				shrink()
			}
		}
		return rows.count(1)
	})
	shrink()
	p.noteBadLines(summary.Bad)
	entries := make([]ban.Entry, 0, len(kept))
	for _, e := range kept {
		entries = append(entries, e.Entry)
	}
	return p.dated(entries), p.conclude(s, err, len(entries), "entries", summary.Notes)
}
