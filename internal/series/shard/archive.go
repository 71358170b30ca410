package shard

import (
	"bytes"
	"context"
	"encoding/binary"
	"math/rand/v2"
	"slices"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
)

const (
	// Each move adds a line to the series' head for good, so a background sweep
	// waits for this many points, or until the oldest is twice as old as it need be.
	pointsWorthArchiving = 32 << 10
	// One file takes about this many points, and this many of one series.
	filePoints, movePoints = 2 << 20, 128 << 10
)

// move is a span of a series on its way into a cold file.
type move struct {
	*staged
	span   point.Span
	points []point.Point
	parts  []layout.Part
}

// archive moves old points to the cold tier. They leave Redis in the step that
// refers to their file, after it has been read back; a crash before that leaves
// only a file that a later sweep deletes.
func (c *compactor) archive(ctx context.Context, sw *sweep, series []*staged) error {
	if !sw.files.usable() {
		return nil
	}
	for queue, begun := series, map[*staged]bool{}; len(queue) > 0; {
		var moves []*move
		points := 0
		for ; len(queue) > 0 && points < filePoints; queue = queue[1:] {
			if span := c.nextMove(sw, queue[0], begun[queue[0]]); !span.Empty() {
				moves, points = append(moves, &move{staged: queue[0], span: span}), points+queue[0].head.Estimate(span)
			}
		}
		if err := c.moveAll(ctx, sw, moves); err != nil {
			return err
		}
		queue = slices.Clip(queue)
		for _, m := range moves {
			queue, begun[m.staged] = append(queue, m.staged), true
		}
	}
	return nil
}

// nextMove returns the series' first span that should be in a new file and is
// no more than one edit can remove.
func (c *compactor) nextMove(sw *sweep, h *staged, begun bool) point.Span {
	head := &h.head
	if !h.ready() || len(head.Leftovers()) > 0 {
		return point.Never
	}
	old := point.Never
	if sw.ColdAfter > 0 {
		old = point.Span{From: point.Always.From, To: max(sw.now-sw.ColdAfter, sw.early) - 1}
	}
	span, points, urgent := point.Never, 0, begun || sw.thorough || sw.early > point.Always.From
	for i := 0; i < head.Runs() && points < movePoints; i++ {
		run, count := head.Run(i)
		moving := run.Intersect(old)
		if i < len(head.Parts) && head.Parts[i].Kind == layout.Cold {
			moving = point.Never
			if sw.files.sparse[head.Parts[i].Number] {
				moving, urgent = run, true
			}
		}
		if !moving.Empty() {
			span, points = span.Hull(moving), points+layout.Share(count, run, moving)
		} else if !span.Empty() {
			break
		}
	}
	if span.Empty() || !urgent && points < pointsWorthArchiving && span.From > sw.now-2*sw.ColdAfter {
		return point.Never
	}
	span.To = min(span.To, head.PortionEnd(point.Change{Deleted: []point.Span{span}}, c.Driver))
	return span
}

func (c *compactor) moveAll(ctx context.Context, sw *sweep, moves []*move) error {
	if len(moves) == 0 {
		return nil
	}
	series := make([]*staged, len(moves))
	for i, m := range moves {
		series[i] = m.staged
	}
	file := newColdFile()
	err := c.scanSettled(ctx, series, func(i int, why error) { c.skip(series[i], why) }, Scan{
		Span: func(i int) point.Span { return moves[i].span },
		Visit: func(i int, points []point.Point) (int, error) {
			moves[i].points = append(moves[i].points, points...)
			return 0, nil
		},
		Done: func(i int) error {
			moves[i].parts, moves[i].points = file.add(moves[i].id, moves[i].points), nil
			return nil
		},
	})
	if err != nil {
		return err
	}
	if err := c.lease.during(ctx, func() error { sw.files.err = c.upload(ctx, file); return nil }); err != nil {
		return err
	}
	if sw.files.err != nil {
		for _, m := range moves {
			c.skip(m.staged, sw.files.err)
		}
		return nil
	}
	sw.FilesWritten++
	var tasks []*task
	for _, m := range moves {
		if m.skipped {
			continue
		}
		tasks = append(tasks, &task{
			staged: m.staged, change: point.Change{Deleted: []point.Span{m.span}}, whole: true,
			amend: func(e *layout.Edit, _ point.Change, _ int64) {
				e.InsertCold(m.parts)
				for _, p := range m.parts {
					sw.Archived += int64(p.Count)
				}
			},
		})
	}
	return c.apply(ctx, tasks)
}

// upload stores the file and makes sure that it reads back.
func (s *Shard) upload(ctx context.Context, file *coldFile) error {
	name, data := s.fileName(file.number), file.finish()
	if err := s.Objects.Put(ctx, name, data); err != nil {
		return objectError(err)
	}
	stored, err := s.Objects.ReadRange(ctx, name, 0, len(data))
	if err == nil && !bytes.Equal(stored, data) {
		return fault.TryAgainf("the object store changed file %s; its points stay in Redis until that is fixed", name)
	}
	return objectError(err)
}

// coldFile is parts end to end, then an index of them. Heads say where each part
// is, so the index is only for whoever has the file and no Redis.
type coldFile struct {
	number      uint64
	data, index []byte
}

const (
	fileMagic = "REDOUBT\x01"
	// The magic, the index's offset and the checksum.
	fileOverhead = len(fileMagic) + 8 + 4
)

func appendIndexEntry(index []byte, id labels.ID, p layout.Part) []byte {
	index = wire.AppendBytes(index, id.Key())
	return appendSpans(binary.AppendUvarint(binary.AppendUvarint(index, uint64(p.Offset)), uint64(p.Size)), p.Span)
}

func newColdFile() *coldFile { return &coldFile{number: rand.Uint64(), data: []byte(fileMagic)} }

func (c *coldFile) add(id labels.ID, points []point.Point) (parts []layout.Part) {
	for _, content := range layout.ColdParts(points) {
		p := content.Part
		p.Number, p.Offset = c.number, int64(len(c.data))
		c.data, parts = append(c.data, content.Data...), append(parts, p)
		c.index = appendIndexEntry(c.index, id, p)
	}
	return parts
}

func (c *coldFile) finish() []byte {
	return wire.Seal(binary.LittleEndian.AppendUint64(append(c.data, c.index...), uint64(len(c.data))), 0)
}
