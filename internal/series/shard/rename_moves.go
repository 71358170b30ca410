package shard

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/wait"
	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/labels"
)

// A move takes some of a shard's series to their new names. Under that shard's lease:
//
//  1. It is opened, in the marker, moveNotice before its first parcel leaves.
//  2. Its parcels leave only while it is open.
//  3. It is closed only while the outbox is empty.
//
// So outside of open moves each series is whole, and under one name. Anyone can finish a move.

// Upkeep joins in a move that is this old, since its process may have died.
const moveOverdue = 10 * time.Second

// renaming is a series' old and new name.
type renaming struct{ from, to labels.ID }

// openMove begins a move of the first of some series, and returns the others.
func (s *Shard) openMove(ctx context.Context, pairs []renaming) (rest []renaming, _ error) {
	var list []byte
	n := 0
	for ; n < min(len(pairs), maxCallItems) && len(list) < maxCallBytes/2; n++ {
		list = wire.AppendBytes(wire.AppendBytes(list, pairs[n].from.Key()), pairs[n].to.Key())
	}
	list = wire.Seal(list, 0)
	return pairs[n:], s.withMoves(ctx, func(c *compactor, m moves) error {
		m.begin(pairs[:n], c.Now())
		c.lease.do("HSET", c.keys.moving(), m.Last, list)
		c.storeMoves(m)
		return nil
	})
}

func (s *Shard) readMoves(ctx context.Context) (moves, error) {
	fields, err := s.readMarker(ctx, "moves")
	if err != nil {
		return moves{}, err
	}
	return s.parseMoves(fields.text())
}

func (s *Shard) withMoves(ctx context.Context, work func(*compactor, moves) error) error {
	return s.withFolded(ctx, func(c *compactor) error {
		m, err := s.readMoves(ctx)
		if err != nil {
			return err
		}
		return work(c, m)
	})
}

func (c *compactor) storeMoves(m moves) {
	text, _ := json.Marshal(m) // It has only numbers and strings.
	c.lease.do("HSET", c.keys.marker(), "moves", text)
}

// finishOverdueMoves takes the marker's moves.
func (s *Shard) finishOverdueMoves(ctx context.Context, text string) error {
	m, err := s.parseMoves(text)
	for _, began := range m.Open {
		if time.UnixMicro(s.Now()).Sub(time.UnixMicro(began)).Abs() >= moveOverdue {
			return s.finishMoves(ctx)
		}
	}
	return err
}

// finishMoves carries out the shard's open moves, whoever began them.
func (s *Shard) finishMoves(ctx context.Context) error {
	m, err := s.readMoves(ctx)
	if err != nil || len(m.Open) == 0 {
		return err
	}
	lists, err := s.set.readHash(ctx, s.keys.moving())
	if err != nil {
		return err
	}
	if !wait.For(ctx, moveNotice) {
		return redisx.Interrupted(ctx)
	}
	for _, number := range slices.Sorted(maps.Keys(m.Open)) {
		err := s.sendMove(ctx, number, lists[strconv.FormatUint(number, 10)])
		// A damaged series cannot go on, and must not keep the others from being read.
		if err == nil || errors.Is(err, fault.ErrDamaged) {
			err = cmp.Or(err, s.closeMove(ctx, number))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sendMove sends parcels until the listed series have left, or someone else has closed the move.
func (s *Shard) sendMove(ctx context.Context, number uint64, list string) error {
	if list == "" {
		return nil
	}
	content, err := wire.Unseal([]byte(list))
	if err != nil {
		return s.damaged(s.keys.moving(), err)
	}
	var ids []labels.ID
	names := map[labels.ID]labels.ID{}
	for r := wire.NewReader(content); len(r.Rest()) > 0; {
		from := labels.FromKey(string(r.Bytes()))
		ids, names[from] = append(ids, from), labels.FromKey(string(r.Bytes()))
	}
	for len(ids) > 0 {
		if err := s.deliverParcels(ctx); err != nil {
			return err
		}
		var unfinished []labels.ID
		err := s.withMoves(ctx, func(c *compactor, m moves) (err error) {
			unfinished = nil
			if _, open := m.Open[number]; open {
				unfinished, err = c.sendParcels(ctx, ids, names)
			}
			return err
		})
		if err != nil {
			return err
		}
		ids = unfinished
	}
	return nil
}

func (s *Shard) closeMove(ctx context.Context, number uint64) error {
	for closed := false; !closed; {
		if err := s.deliverParcels(ctx); err != nil {
			return err
		}
		err := s.withMoves(ctx, func(c *compactor, m moves) error {
			waiting, err := s.parcelTokens(ctx)
			closed = err == nil && len(waiting) == 0
			if closed {
				delete(m.Open, number)
				c.lease.do("HDEL", c.keys.moving(), number)
				c.storeMoves(m)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
