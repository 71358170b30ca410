package shard

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/labels"
)

// parcel is one from an outbox. rename.go has the rules of their delivery.
type parcel struct {
	token   string
	records []record
}

func (s *Shard) parcelTokens(ctx context.Context) (tokens []string, err error) {
	err = s.Client.Retry(ctx, func() (err error) {
		tokens, err = s.Client.Redis.HKeys(ctx, s.keys.outbox()).Result()
		return err
	})
	return tokens, err
}

// deliverParcels empties the shard's outbox.
func (s *Shard) deliverParcels(ctx context.Context) error {
	if waiting, err := s.parcelTokens(ctx); err != nil || len(waiting) == 0 {
		return err
	}
	var outbox map[string]string
	err := s.withFolded(ctx, func(*compactor) (err error) {
		outbox, err = s.set.readHash(ctx, s.keys.outbox())
		return err
	})
	if err != nil {
		return err
	}
	byShard, tokens := map[*Shard][]parcel{}, map[*Shard][]string{}
	for token, data := range outbox {
		records, err := parseParcel(data)
		if err != nil {
			return s.damaged(s.keys.outbox(), err)
		}
		to := s.set.shards[s.set.ShardOf(records[0].id)]
		byShard[to], tokens[to] = append(byShard[to], parcel{token, records}), append(tokens[to], token)
	}
	for to, parcels := range byShard {
		if err := to.withFolded(ctx, func(c *compactor) error { return c.takeDelivery(ctx, s, parcels) }); err != nil {
			return err
		}
	}
	if err := s.removeFields(ctx, s.keys.outbox(), slices.Collect(maps.Keys(outbox))); err != nil {
		return err
	}
	for to := range byShard {
		if err := to.removeFields(ctx, to.keys.inbox(), tokens[to]); err != nil {
			return err
		}
	}
	return nil
}

func parseParcel(data string) (records []record, _ error) {
	content, err := wire.Unseal([]byte(data))
	if err != nil {
		return nil, err
	}
	for r := wire.NewReader(content); len(records) == 0 || len(r.Rest()) > 0; {
		rec, err := parseRecord(r.Bytes())
		if err != nil {
			return nil, err
		}
		records = append(records, rec)
	}
	return records, nil
}

func (s *Shard) removeFields(ctx context.Context, key string, fields []string) error {
	return s.withFolded(ctx, func(c *compactor) error {
		for _, field := range fields {
			if err := c.lease.makeRoom(ctx, 1); err != nil {
				return err
			}
			c.lease.do("HDEL", key, field)
		}
		return nil
	})
}

// takeDelivery stores what is yet to be delivered of those parcels that are still in from's outbox.
func (c *compactor) takeDelivery(ctx context.Context, from *Shard, parcels []parcel) error {
	waiting, err := from.parcelTokens(ctx)
	if err != nil {
		return err
	}
	parcels = slices.DeleteFunc(slices.Clone(parcels), func(p parcel) bool { return !slices.Contains(waiting, p.token) })
	inbox, err := c.set.readHash(ctx, c.keys.inbox())
	if err != nil {
		return err
	}
	// Several series may be merging into one, which takes their parcels in turn.
	for len(parcels) > 0 {
		var turn []*arriving
		var later []parcel
		taken := map[labels.ID]bool{}
		for _, p := range parcels {
			if id := p.records[0].id; taken[id] {
				later = append(later, p)
			} else {
				taken[id], turn = true, append(turn, c.unpackParcel(p, inbox[p.token]))
			}
		}
		if err := c.receive(ctx, turn); err != nil {
			return err
		}
		if err := c.lease.flush(ctx); err != nil {
			return err
		}
		parcels = later
	}
	return nil
}

// unpackParcel takes what the inbox has for the parcel.
func (c *compactor) unpackParcel(p parcel, delivered string) *arriving {
	a := newArriving(p.records[0].id)
	a.adds, a.stored = true, func(through int64) { c.lease.do("HSET", c.keys.inbox(), p.token, through) }
	if delivered != "" {
		a.after, _ = strconv.ParseInt(delivered, 10, 64)
	}
	for _, rec := range p.records {
		if rec.kind != blockRecord || rec.block.Part.Span.To > a.after {
			a.add(rec, c.Rules())
		}
	}
	return a
}
