package tsquery

import (
	"slices"
	"unsafe"

	"github.com/redoubt/redoubt/internal/base/budget"
)

// Table is rows that each have a time and Width values.
type Table struct {
	Times []int64
	Width int
	// Memory, which may be nil, is charged before the table grows.
	Memory *budget.Meter

	values []float64
	bytes  int64
}

// Row returns the values of a row.
func (t *Table) Row(i int) []float64 { return t.values[i*t.Width : (i+1)*t.Width] }

// Arrange reverses the rows if asked to, and then keeps the first count of them, unless that is 0.
func (t *Table) Arrange(reverse bool, count int64) {
	if reverse {
		slices.Reverse(t.Times)
		slices.Reverse(t.values)
		for i := range t.Times {
			slices.Reverse(t.Row(i))
		}
	}
	if count > 0 && count < int64(len(t.Times)) {
		t.Times, t.values = t.Times[:count], t.values[:int(count)*t.Width]
	}
}

// Size returns how many bytes the table has allocated, with those of its runner or group.
func (t *Table) Size() int64 { return t.bytes }

// Clear drops the rows, and keeps their memory.
func (t *Table) Clear() { t.reset(t.Width) }

func (t *Table) reset(width int) { t.Times, t.values, t.Width = t.Times[:0], t.values[:0], width }

// reserveRows makes room for n more rows.
func (t *Table) reserveRows(n int) (err error) {
	if t.Times, err = reserve(t, t.Times, n); err != nil {
		return err
	}
	t.values, err = reserve(t, t.values, n*t.Width)
	return err
}

func (t *Table) addSamples(samples []Sample) error {
	if err := t.reserveRows(len(samples)); err != nil {
		return err
	}
	for _, s := range samples {
		t.Times, t.values = append(t.Times, s.Time), append(t.values, s.Value)
	}
	return nil
}

// reserve makes room for n more items, and charges it to the table's meter.
func reserve[T int64 | float64 | Sample](t *Table, items []T, n int) ([]T, error) {
	if n <= cap(items)-len(items) {
		return items, nil
	}
	size := max(len(items)+n, 2*cap(items))
	var item T
	t.bytes += int64(size-cap(items)) * int64(unsafe.Sizeof(item))
	if err := t.Memory.Reach(t.bytes); err != nil {
		return items, err
	}
	return append(make([]T, 0, size), items...), nil
}
