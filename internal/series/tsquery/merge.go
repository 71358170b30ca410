package tsquery

import (
	"container/heap"
	"context"
	"math"
)

// Reduce replaces the rows with one for each time that any of the tables has, which aggregates their values.
// The tables have one column, and are in time order.
func (t *Table) Reduce(ctx context.Context, tables []*Table, reducer Aggregator) error {
	t.reset(1)
	var values []Sample
	return merge(ctx, tables, false, func(time int64, rows []cursor) (bool, error) {
		values = values[:0]
		for _, row := range rows {
			values = append(values, Sample{time, tables[row.table].values[row.row]})
		}
		all := NewAccumulator(reducer)
		all.addAll(values)
		value := all.Value()
		if all.Empty() && !reducer.counts() {
			value = math.NaN()
		}
		return true, t.addSamples([]Sample{{time, value}})
	})
}

// Join replaces the rows with those of the tables side by side, and NaN where one lacks a time.
// The tables are in the order that reverse says. It stops at count rows, unless that is 0.
func (t *Table) Join(ctx context.Context, tables []*Table, reverse bool, count int64) error {
	offsets, width := make([]int, len(tables)), 0
	for i, table := range tables {
		offsets[i], width = width, width+table.Width
	}
	t.reset(width)
	return merge(ctx, tables, reverse, func(time int64, rows []cursor) (bool, error) {
		if err := t.reserveRows(1); err != nil {
			return false, err
		}
		t.Times = append(t.Times, time)
		for range width {
			t.values = append(t.values, math.NaN())
		}
		joined := t.Row(len(t.Times) - 1)
		for _, row := range rows {
			copy(joined[offsets[row.table]:], tables[row.table].Row(row.row))
		}
		return int64(len(t.Times)) != count, nil
	})
}

// A cursor is a row of one of several tables. rank is its time, negated if the latest comes first.
type cursor struct {
	rank       int64
	table, row int
}

// merge visits each time that any table has, with the rows that have it in the order of their tables.
func merge(ctx context.Context, tables []*Table, reverse bool, visit func(time int64, rows []cursor) (more bool, _ error)) error {
	sign := int64(1)
	if reverse {
		sign = -1
	}
	var waiting cursors
	for i, table := range tables {
		if len(table.Times) > 0 {
			waiting = append(waiting, cursor{sign * table.Times[0], i, 0})
		}
	}
	heap.Init(&waiting)
	var rows []cursor
	for len(waiting) > 0 {
		if err := ctx.Err(); err != nil {
			return err
		}
		rank := waiting[0].rank
		for rows = rows[:0]; len(waiting) > 0 && waiting[0].rank == rank; {
			top := waiting[0]
			rows = append(rows, top)
			if times := tables[top.table].Times; top.row+1 < len(times) {
				waiting[0] = cursor{sign * times[top.row+1], top.table, top.row + 1}
				heap.Fix(&waiting, 0)
			} else {
				heap.Pop(&waiting)
			}
		}
		if more, err := visit(sign*rank, rows); err != nil || !more {
			return err
		}
	}
	return nil
}

// cursors is a heap.
type cursors []cursor

func (c *cursors) Len() int      { return len(*c) }
func (c *cursors) Swap(i, j int) { (*c)[i], (*c)[j] = (*c)[j], (*c)[i] }
func (c *cursors) Push(x any)    { *c = append(*c, x.(cursor)) }

func (c *cursors) Less(i, j int) bool {
	a, b := (*c)[i], (*c)[j]
	return a.rank < b.rank || a.rank == b.rank && a.table < b.table
}

// Pop returns nothing, since its caller has seen the top.
func (c *cursors) Pop() any {
	*c = (*c)[:len(*c)-1]
	return nil
}
