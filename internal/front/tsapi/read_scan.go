package tsapi

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/front/resp"
	"github.com/redoubt/redoubt/internal/series/keyspace"
	"github.com/redoubt/redoubt/internal/series/tsquery"
)

// A keyRows is the rows of a key that is being read.
type keyRows struct {
	tsquery.Runner
	// encoded has the first so many rows, which have left the runner's table.
	encoded       resp.Writer
	encodedMemory *budget.Meter
	count         int
}

// spareRows keeps buffers of up to spareBytes for later keys, of any request.
var spareRows = sync.Pool{New: func() any { return new(keyRows) }}

const spareBytes = 256 << 10

// encode moves the table's rows to encoded.
func (k *keyRows) encode() error {
	writeRows(&k.encoded, &k.Table)
	k.count += len(k.Times)
	k.Clear()
	// The writer charges only when it grows, which a spare one need not.
	return cmp.Or(k.encoded.Err(), k.encodedMemory.Reach(int64(k.encoded.Len())))
}

// write writes the array of all the rows.
func (k *keyRows) write(out *resp.Writer) error {
	out.Array(k.count + len(k.Times))
	out.Raw(k.encoded.Bytes())
	writeRows(out, &k.Table)
	return out.Err()
}

// writeRows writes each row as an array of its time and its values.
func writeRows(out *resp.Writer, table *tsquery.Table) {
	for i := 0; i < len(table.Times) && out.Err() == nil; i++ {
		row := table.Row(i)
		if len(row) == 1 {
			out.Sample(table.Times[i], row[0])
			continue
		}
		out.Array(1 + len(row))
		out.Int(table.Times[i])
		for _, value := range row {
			out.Value(value)
		}
	}
}

// A rangeScan runs a query on many keys, on all cores. It has memory only for those under way.
type rangeScan struct {
	*request
	query *rangeQuery
	keys  []*keyspace.Key
	// encodes has rows encoded as they are made. Otherwise they stay in their table.
	encodes bool

	around []tsquery.Surroundings
	// underWay is by key. Only the goroutine that is reading a key touches its element.
	underWay []*keyRows
}

// writeRanges writes each key's rows, after what begin writes for it.
func (r *request) writeRanges(q *rangeQuery, keys []*keyspace.Key, begin func(*keyspace.Key)) error {
	scan := rangeScan{request: r, query: q, keys: keys, encodes: true}
	return scan.run(func(i int, rows *keyRows) error {
		begin(keys[i])
		return rows.write(r.out)
	})
}

// run lends done the rows of each key, in order.
func (s *rangeScan) run(done func(key int, rows *keyRows) error) error {
	s.around, s.underWay = make([]tsquery.Surroundings, len(s.keys)), make([]*keyRows, len(s.keys))
	if err := s.findNeighbours(); err != nil {
		return err
	}
	if err := s.findLatest(); err != nil {
		return err
	}
	from, to := s.query.Narrow(s.query.From, s.query.To)
	return s.view.Scan(keyspace.Scan{
		Keys: s.keys, From: from, To: to, Reverse: s.query.Backwards(), Limit: int(min(s.query.Enough(), math.MaxInt)),
		Visit: s.visit,
		Done: func(key int) error {
			rows, err := s.rowsOf(key)
			if err != nil {
				return err
			}
			defer s.recycle(key)
			if err := rows.End(); err != nil {
				return err
			}
			if err := done(key, rows); err != nil {
				return err
			}
			return s.ctx.Err()
		},
	})
}

func (s *rangeScan) visit(key int, samples []keyspace.Sample) (taken int, _ error) {
	rows, err := s.rowsOf(key)
	if err != nil {
		return 0, err
	}
	taken, err = rows.Add(samples)
	if err != nil || !s.encodes {
		return taken, err
	}
	return taken, rows.encode()
}

// rowsOf starts on a key, unless it is under way.
func (s *rangeScan) rowsOf(key int) (*keyRows, error) {
	if rows := s.underWay[key]; rows != nil {
		return rows, nil
	}
	rows, account := spareRows.Get().(*keyRows), budget.Of(s.ctx)
	rows.Memory, rows.encodedMemory, rows.encoded.RESP3 = account.Meter(), account.Meter(), s.out.RESP3
	rows.encoded.Begin(rows.encodedMemory)
	s.underWay[key] = rows
	return rows, rows.Begin(&s.query.Query, s.around[key])
}

func (s *rangeScan) recycle(key int) {
	rows := s.underWay[key]
	s.underWay[key] = nil
	rows.Memory.Release()
	rows.encodedMemory.Release()
	rows.encoded.Release(spareBytes)
	rows.count = 0
	if rows.Size() <= spareBytes {
		spareRows.Put(rows)
	}
}

func (s *rangeScan) findNeighbours() error {
	q := &s.query.Query
	if !q.NeedsNeighbours() || q.From > q.To {
		return nil
	}
	before, after := keyspace.Scan{Reverse: true}, keyspace.Scan{}
	before.From, before.To = q.Narrow(0, q.From-1)
	after.From, after.To = q.Narrow(q.To+1, keyspace.MaxTime)
	for _, side := range []keyspace.Scan{before, after} {
		if side.From > side.To {
			continue
		}
		side.Keys, side.Limit = s.keys, tsquery.Neighbours
		side.Visit = func(key int, samples []keyspace.Sample) (int, error) {
			return s.around[key].AddNeighbours(q, samples), nil
		}
		if err := s.view.Scan(side); err != nil {
			return err
		}
	}
	return nil
}

func (s *rangeScan) findLatest() error {
	if !s.query.latest || !slices.ContainsFunc(s.keys, func(key *keyspace.Key) bool { return key.HasSource }) {
		return nil
	}
	last, err := s.view.Last(s.keys, keyspace.Get)
	if err != nil {
		return err
	}
	open, err := s.view.Last(s.keys, keyspace.GetOpen)
	if err != nil {
		return err
	}
	for i := range open {
		if open[i].Time > last[i].Time {
			s.around[i].Latest = &open[i]
		}
	}
	return nil
}
