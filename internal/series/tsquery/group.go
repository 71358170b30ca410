package tsquery

import (
	"container/heap"
	"context"
	"math"
	"slices"

	"github.com/redoubt/redoubt/internal/base/budget"
)

// Group collects the tables of several keys, and combines their rows by time. Doing so
// empties it, and returns a table that is valid until its next use.
type Group struct {
	// Memory, which may be nil, is charged before the group grows.
	Memory *budget.Meter

	// tables keeps, beyond its length, the memory of earlier ones.
	tables []Table
	// combined also counts the bytes of all the tables.
	combined Table
}

// Len returns how many tables the group has.
func (g *Group) Len() int { return len(g.tables) }

// Add adds a copy of a table.
func (g *Group) Add(table *Table) (err error) {
	g.combined.Memory = g.Memory
	g.tables = slices.Grow(g.tables, 1)[:len(g.tables)+1]
	t := &g.tables[len(g.tables)-1]
	if t.Times, err = reserve(&g.combined, t.Times[:0], len(table.Times)); err != nil {
		return err
	}
	if t.values, err = reserve(&g.combined, t.values[:0], len(table.values)); err != nil {
		return err
	}
	t.Times, t.values, t.Width = append(t.Times, table.Times...), append(t.values, table.values...), table.Width
	return nil
}

// Reduce aggregates the values of each time. The tables have one column, and are in time order.
func (g *Group) Reduce(ctx context.Context, reducer Aggregator) (*Table, error) {
	g.combined.reset(1)
	var values []Sample
	return &g.combined, g.merge(ctx, false, func(time int64, rows []cursor) (bool, error) {
		values = values[:0]
		for _, row := range rows {
			values = append(values, Sample{time, g.tables[row.table].values[row.row]})
		}
		all := NewAccumulator(reducer)
		all.addAll(values)
		value := all.Value()
		if all.Empty() && !reducer.counts() {
			value = math.NaN()
		}
		return true, g.combined.addSamples([]Sample{{time, value}})
	})
}

// Join puts the rows of each time side by side, with NaN where a table has none. The tables
// are in the order that reverse says. It stops at count rows, unless that is 0.
func (g *Group) Join(ctx context.Context, reverse bool, count int64) (*Table, error) {
	offsets, width := make([]int, len(g.tables)), 0
	for i, table := range g.tables {
		offsets[i], width = width, width+table.Width
	}
	t := &g.combined
	t.reset(width)
	return t, g.merge(ctx, reverse, func(time int64, rows []cursor) (bool, error) {
		if err := t.reserveRows(1); err != nil {
			return false, err
		}
		t.Times = append(t.Times, time)
		for range width {
			t.values = append(t.values, math.NaN())
		}
		joined := t.Row(len(t.Times) - 1)
		for _, row := range rows {
			copy(joined[offsets[row.table]:], g.tables[row.table].Row(row.row))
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
func (g *Group) merge(ctx context.Context, reverse bool, visit func(time int64, rows []cursor) (more bool, _ error)) error {
	tables := g.tables
	defer func() { g.tables = tables[:0] }()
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
