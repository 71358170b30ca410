package bansql

import (
	"context"
	"slices"
	"sync"

	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

const rowsPerRead = 4000

// Scan implements ban.Reader.
func (l *List) Scan(ctx context.Context, from ban.Hash, visit func([]ban.Hashed) error) error {
	return l.walk(ctx, l.DB, from, 0, func(s snapshot) error { return visit(s.unexpired(l.Now())) })
}

// stretch is a hash range that is being read.
type stretch struct {
	start, end ban.Hash
	reading    sync.WaitGroup
	snapshot
	err error
}

// walk visits the list from a hash on, in order, some thousands of rows at a time. It reads so many
// stretches ahead of the one that it visits, each on a connection of its own, so none in a transaction.
func (l *List) walk(ctx context.Context, db sqlx.Runner, from ban.Hash, ahead int, visit func(snapshot) error) error {
	var queue []*stretch
	defer func() {
		for _, s := range queue {
			s.reading.Wait()
		}
	}()
	// Each place in the queue has notes of its own.
	known, begun := make([]notes, ahead+1), 0
	var imported int64
	var width ban.Hash
	for at := from; at < ban.End || len(queue) > 0; {
		if at < ban.End && len(queue) <= ahead {
			end, err := l.stretchEnd(ctx, db, at, width)
			if err != nil {
				return err
			}
			s, ns := &stretch{start: at, end: end}, &known[begun%len(known)]
			s.reading.Go(func() { s.snapshot, s.err = l.read(ctx, db, ns, between(s.start, s.end)) })
			queue, begun, at = append(queue, s), begun+1, end
			continue
		}
		s := queue[0]
		s.reading.Wait()
		if s.err != nil {
			return s.err
		}
		if s.start != from && s.imported != imported {
			return ban.ErrImportedMeanwhile
		}
		if err := visit(s.snapshot); err != nil {
			return err
		}
		queue, imported, width = slices.Delete(queue, 0, 1), s.imported, s.goodWidth()
	}
	return nil
}

// goodWidth returns its width if that has given about enough rows, or else zero. Hashes are
// spread evenly, so the same width suits the next.
func (s *stretch) goodWidth() ban.Hash {
	if n := len(s.entries) + len(s.spent); n < rowsPerRead/2 || n > 3*rowsPerRead {
		return 0
	}
	return s.end - s.start
}

// stretchEnd asks the database if the width is zero.
func (l *List) stretchEnd(ctx context.Context, db sqlx.Runner, start, width ban.Hash) (ban.Hash, error) {
	if width > 0 {
		return start + min(width, ban.End-start), nil
	}
	importedEnd, err := l.hashRangeEnd(ctx, db, "{imported}", start, rowsPerRead)
	if err != nil {
		return 0, err
	}
	singlesEnd, err := l.hashRangeEnd(ctx, db, "{singles}", start, rowsPerRead)
	return min(importedEnd, singlesEnd), err
}

// hashRangeEnd returns where a hash range with about so many of a table's rows ends.
func (l *List) hashRangeEnd(ctx context.Context, db sqlx.Runner, table string, start ban.Hash, count int) (ban.Hash, error) {
	last, err := sqlx.Column[int64](ctx, db, "SELECT place FROM "+table+" WHERE list = ? AND place >= ? ORDER BY place LIMIT 1 OFFSET ?", l.Identity, int64(start), count-1)
	if len(last) == 0 {
		return ban.End, err
	}
	return ban.Hash(last[0]) + 1, err
}
