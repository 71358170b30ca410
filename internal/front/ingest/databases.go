package ingest

import (
	"context"
	"unsafe"

	"github.com/redoubt/redoubt/internal/files/lineproto"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/series"
)

// databaseRun is the samples from first on, up to the next run.
type databaseRun struct {
	first int
	name  string
}

// SetDatabase gives the Influx database name of the samples added from now on. It may be empty.
func (b *Batch) SetDatabase(name string) {
	run := databaseRun{len(b.samples), name}
	if last := len(b.databases) - 1; last >= 0 && b.databases[last].first == run.first {
		b.databases[last] = run
	} else if b.Hold(2*int(unsafe.Sizeof(run)) + len(name)) {
		b.databases = append(b.databases, run)
	}
}

// labelDatabases labels the samples of every database but the store's first. A name that
// brings no sample claims nothing.
func (t *target) labelDatabases(ctx context.Context, b *Batch) error {
	for i, run := range b.databases {
		end := len(b.samples)
		if i+1 < len(b.databases) {
			end = b.databases[i+1].first
		}
		if run.name == "" || run.first == end {
			continue
		}
		first, err := t.store.ClaimDatabase(ctx, run.name)
		if err != nil {
			return err
		}
		if !first {
			b.label(run, end)
		}
	}
	b.removeDropped()
	return nil
}

func (b *Batch) label(run databaseRun, end int) {
	// No line starts with a line feed, so these keys are apart from the decoder's.
	prefix := []byte("\n" + run.name + "\x00")
	key := prefix
	for i := run.first; i < end && b.err == nil; i++ {
		plain := labels.ID(b.samples[i].Series)
		key = append(key[:len(prefix)], plain.Key()...)
		id, err := b.ID(key, func([]byte) (series.ID, error) {
			id, err := lineproto.InDatabase(plain, run.name)
			return series.ID(id), err
		})
		if err != nil {
			b.drop(i, Invalid, err.Error)
		} else {
			b.samples[i].Series = id
		}
	}
}
