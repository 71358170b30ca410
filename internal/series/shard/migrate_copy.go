package shard

import (
	"context"

	"github.com/redoubt/redoubt/internal/series/point"
)

// portion is some of a shard's series, as of one position of its log.
type portion struct {
	at     position
	series []*departure
	// next has where the following portion begins.
	next place
}

func (m *Migration) copyPortion(ctx context.Context, g *migrating) error {
	var p portion
	err := g.withFolded(ctx, func(c *compactor) (err error) {
		p, err = c.readPortion(ctx, g.place, m.to.wavePoints())
		return err
	})
	if err != nil {
		return err
	}
	if err := m.replay(ctx, g, p.at.entry); err != nil {
		return err
	}
	if g.Token != p.at.token {
		return gapByFailover
	}
	if err := m.copyKeys(ctx, g); err != nil {
		return err
	}
	byShard := make([][]*arriving, m.to.Len())
	var copied Migrated
	for _, d := range p.series {
		id := d.id
		if g.Keyed {
			id = g.copiedID(d.ref)
		}
		if len(d.records) == 0 || id.Key() == "" {
			continue
		}
		a := newArriving(id)
		a.replaces = &point.Span{From: d.span.From, To: point.Always.To}
		for _, t := range d.tiers {
			if err := m.to.CheckTiers([]int64{t.Step}); err != nil {
				return err
			}
		}
		for _, rec := range d.records {
			a.add(rec, m.to.Rules())
			copied.Points += int64(rec.points())
		}
		if d.span.From == point.Always.From {
			copied.Series++
		}
		byShard[m.to.ShardOf(id)] = append(byShard[m.to.ShardOf(id)], a)
	}
	err = m.to.eachInTurn(func(s *Shard) error {
		if len(byShard[s.index]) == 0 {
			return nil
		}
		if err := s.checkRoom(ctx); err != nil {
			return err
		}
		return s.withFolded(ctx, func(c *compactor) error {
			if err := m.checkUnwritten(ctx, c); err != nil {
				return err
			}
			return c.receive(ctx, byShard[s.index])
		})
	})
	if err != nil {
		return err
	}
	m.Series, m.Points = m.Series+copied.Series, m.Points+copied.Points
	p.next.Entry, p.next.Token, p.next.Ahead, p.next.AheadToken = g.Entry, g.Token, g.Ahead, g.AheadToken
	return m.savePlace(ctx, g, p.next)
}

// readPortion reads about so many points, from a place on. A series' first portion has all its history.
func (c *compactor) readPortion(ctx context.Context, from place, points int) (portion, error) {
	const bytesPerPoint = 4
	p := portion{at: c.lease.at, next: from}
	refs := c.catalog.refsFrom(from.Ref, maxCallItems+1)
	if len(refs) == 0 {
		p.next.Complete = true
		return p, nil
	}
	series, err := c.loadSound(ctx, refs)
	if err != nil {
		return p, err
	}
	for _, h := range series {
		d := &departure{staged: h, span: point.Always}
		// If points that are yet to be copied have expired, the series starts again.
		if h.ref == from.Ref && h.head.Expired.To < from.From {
			d.span.From = from.From
		}
		if d.span.From == point.Always.From {
			d.tiers = historyOf(&h.head)
		}
		if end := max((&snapshot{head: h.head}).endAfter(d.span, points), h.head.Expired.To); end < h.head.Span().To {
			d.span.To = end
		}
		p.series, points = append(p.series, d), points-h.head.Estimate(d.span)
		for _, t := range d.tiers {
			for _, b := range t.Blocks {
				points -= b.Size / bytesPerPoint
			}
		}
		if d.span.To < point.Always.To {
			p.next.Ref, p.next.From = h.ref, d.span.To+1
			break
		}
		p.next.Ref, p.next.From = h.ref+1, point.Always.From
		if points <= 0 {
			break
		}
	}
	return p, c.depart(ctx, p.series)
}
