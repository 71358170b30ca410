package series

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/chunk"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// DumpMark is what every dump starts with.
const DumpMark = "\x89REDOUBT DUMP\n"

const (
	dumpVersion  = 1
	maxDumpFrame = 4 << 20
)

// RolledUp returns how many of the selected series have times in span of which only rollups
// remain, and the span of those. A range query has nothing of them, and a dump has.
func (s *Store) RolledUp(ctx context.Context, selector Selector, span Span) (series int, within Span, err error) {
	err = s.query(ctx, selector, span, func(q query) error {
		if len(q.settings().Rollups) == 0 {
			return nil
		}
		series = 0
		all := point.Never
		err := q.shards.Heads(ctx, q.ids, func(_ int, head *layout.Head) error {
			if span := head.RolledUp(q.span); !span.Empty() {
				series, all = series+1, all.Hull(span)
			}
			return nil
		})
		if series > 0 {
			within = spanOf(all)
		}
		return err
	})
	return series, within, err
}

// Dump writes the selected series with all their history, rollups included, in a compact
// form that [Import.ReadDump] takes back. One that is cut short is known as such.
func (s *Store) Dump(ctx context.Context, selector Selector, w io.Writer) error {
	out, begun := bufio.NewWriter(w), false
	writeFrame := func(content []byte) error {
		_, err := out.Write(wire.AppendBytes(nil, wire.Seal(content, 0)))
		return err
	}
	begin := func(steps []int64) error {
		header := []byte{dumpVersion}
		for _, step := range steps {
			header = binary.AppendVarint(header, step)
		}
		begun = true
		_, _ = out.WriteString(DumpMark) // The writer keeps its error.
		return writeFrame(header)
	}
	err := s.query(ctx, selector, AllTime(), func(q query) error {
		if begun {
			return errReplaced(s.name)
		}
		steps, err := q.shards.RolledUpSteps(ctx, q.ids)
		if err != nil {
			return err
		}
		if err := begin(steps); err != nil {
			return err
		}
		return q.shards.Export(ctx, selector.selector, writeFrame)
	})
	if err == nil && !begun {
		err = begin(nil)
	}
	if err != nil {
		return err
	}
	_ = writeFrame(nil) // The writer keeps its error.
	return out.Flush()
}

func errReplaced(store string) error {
	return fault.TryAgainf("store %s was dropped and created again meanwhile; try again", store)
}

// DumpReport is what a dump had. The import's own report says what became of the points.
type DumpReport struct {
	Points, Buckets int64
	// Yielded counts the series that took only part of their rollups, or none, because the store
	// has points of theirs at those times.
	Yielded int64
}

// ReadDump adds to the import what [Store.Dump] wrote. The points are written like any others,
// and the rollups fill the buckets that a series lacks. If the store's tiers cannot hold
// those, nothing is stored.
func (im *Import) ReadDump(ctx context.Context, r io.Reader) (report DumpReport, err error) {
	begun := false
	err = im.store.use(ctx, createIfAbsent, func(in *instance) (err error) {
		if begun {
			return errReplaced(im.store.name)
		}
		begun = true
		if _, err := in.reread(ctx); err != nil {
			return err
		}
		history := in.shards.NewImporter()
		history.MaxSeries = in.settings().MaxSeries
		if in.shards.Keyed {
			history.AddKeys = in.addKeys
		}
		report, err = readDump(ctx, r, in.shards, history, im.Write)
		return err
	})
	return report, err
}

// ReadDump counts what [Import.ReadDump] would do.
func (p *ImportPreview) ReadDump(ctx context.Context, r io.Reader) (DumpReport, error) {
	shards := p.store.db.newInstance(p.store.name, newRecord(p.settings)).shards
	history := shards.NewImporter()
	history.DryRun = true
	return readDump(ctx, r, shards, history, p.Write)
}

func readDump(ctx context.Context, r io.Reader, shards *shard.Set, history *shard.Importer, write func(context.Context, []Sample) error) (report DumpReport, err error) {
	in := bufio.NewReader(r)
	steps, err := readDumpHeader(in)
	if err != nil {
		return report, err
	}
	if err := shards.CheckTiers(steps); err != nil {
		return report, err
	}
	defer func() { report.Buckets, report.Yielded = history.Buckets, history.Yielded }()
	var batch []Sample
	var points []point.Point
	for {
		record, err := readDumpFrame(in)
		if err != nil {
			return report, err
		}
		if len(record) == 0 {
			break
		}
		id, chunks, err := history.Add(ctx, record)
		if err != nil {
			return report, err
		}
		for i := range chunks {
			if points, err = chunk.Decode(points[:0], chunks[i:i+1], point.Always); err != nil {
				return report, errBadDump
			}
			for _, p := range points {
				batch = append(batch, Sample{ID(id), Time(p.Time), p.Value})
			}
			report.Points += int64(len(points))
			if len(batch) < copyPoints {
				continue
			}
			if err := write(ctx, batch); err != nil {
				return report, err
			}
			batch = batch[:0]
		}
	}
	if err := history.Flush(ctx); err != nil {
		return report, err
	}
	if err := write(ctx, batch); err != nil {
		return report, err
	}
	if _, err := in.Peek(1); err == nil {
		return report, fault.Invalidf("something follows the end of the dump; import each dump as a file of its own")
	}
	return report, nil
}

var errBadDump = fault.Invalidf("the dump is damaged or cut short; export it again")

// readDumpHeader returns the steps of the tiers that have the dump's history.
func readDumpHeader(in *bufio.Reader) (steps []int64, _ error) {
	if mark, _ := in.Peek(len(DumpMark)); string(mark) != DumpMark {
		return nil, fault.Invalidf("this is not a dump; make one with series export --format dump")
	}
	_, _ = in.Discard(len(DumpMark)) // They are in the buffer.
	header, err := readDumpFrame(in)
	if err != nil {
		return nil, err
	}
	r := wire.NewReader(header)
	if version := r.Byte(); version != dumpVersion {
		return nil, fault.Invalidf("the dump has format %d, which this version does not know; import it with a newer Redoubt", version)
	}
	for len(r.Rest()) > 0 {
		steps = append(steps, r.Varint())
	}
	return steps, nil
}

func readDumpFrame(in *bufio.Reader) ([]byte, error) {
	var frame bytes.Buffer
	size, err := binary.ReadUvarint(in)
	if size > maxDumpFrame {
		return nil, errBadDump
	}
	if err == nil {
		_, err = io.CopyN(&frame, in, int64(size))
	}
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, err
	}
	content, damage := wire.Unseal(frame.Bytes())
	if err != nil || damage != nil {
		return nil, errBadDump
	}
	return content, nil
}
