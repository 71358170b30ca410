// Package demo generates data for each kind of store, under names of its own.
package demo

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/series"
)

const (
	// Sensors is how many series the demo's first store has.
	Sensors = 1000

	pointsPerWrite = 60_000
	// sensorSeries matches every series of the workload.
	sensorSeries = `temp{site=~"site-.*",device=~"sensor-.*"}`
	// feedTerm bounds what a forgotten demo adds to Redis.
	feedTerm = 3 * time.Hour
)

// names yields base, base-2 and so on, of which a demo takes the first that is not someone else's.
func names(base string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for name, n := base, 2; yield(name); n++ {
			name = fmt.Sprintf("%s-%d", base, n)
		}
	}
}

// source generates the points of one store.
type source struct {
	name  string
	store *series.Store
	width int
	every time.Duration
	// began is the time of the first readings, and due that of those which next returns.
	began, due time.Time
	next       func(due time.Time) []series.Sample
}

// writeUntil writes the readings that are due by then. progress hears how many points each write added.
func (s *source) writeUntil(ctx context.Context, then time.Time, progress func(points int)) error {
	for !s.due.After(then) {
		var batch []series.Sample
		for ; !s.due.After(then) && len(batch) < pointsPerWrite; s.due = s.due.Add(s.every) {
			batch = append(batch, s.next(s.due)...)
		}
		if err := s.store.Write(ctx, batch); err != nil {
			return err
		}
		progress(len(batch))
	}
	return nil
}

// Series is the demo's two stores of time series.
type Series struct {
	sensors, web *source
}

// LoadSeries writes so many readings of each sensor, a second apart and ending at now, and
// three hours of a web site's metrics for each minute of those. They take the place of an
// earlier LoadSeries's. progress hears how many of the sensors' points each write added.
func LoadSeries(ctx context.Context, db *series.DB, now time.Time, readings int, progress func(points int)) (*Series, error) {
	first := now.Truncate(time.Second).Add(-time.Duration(readings-1) * time.Second)
	workload := NewWorkload(Sensors, series.At(first))
	name, err := prepare(ctx, db, "demo", series.Settings{}, sensorSeries, workload.IDs())
	if err != nil {
		return nil, err
	}
	d := &Series{sensors: &source{name, db.Store(name), Sensors, time.Second, first, first, func(time.Time) []series.Sample { return workload.Next() }}}
	if d.web, err = newWeb(ctx, db, now.Add(-180*time.Duration(readings)*time.Second), now); err != nil {
		return nil, err
	}
	if err := errors.Join(d.sensors.writeUntil(ctx, now, progress), d.web.writeUntil(ctx, now, func(int) {})); err != nil {
		return nil, err
	}
	return d, errors.Join(d.sensors.store.Flush(ctx), d.web.store.Flush(ctx))
}

// SensorStore returns the name of the sensors' store.
func (d *Series) SensorStore() string { return d.sensors.name }

// WebStore returns the name of the web site's store.
func (d *Series) WebStore() string { return d.web.name }

// Feed goes on writing readings as they come due, for a few hours or until ctx ends.
func (d *Series) Feed(ctx context.Context, now func() time.Time) error {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for end := d.sensors.due.Add(feedTerm); now().Before(end); {
		for _, s := range []*source{d.sensors, d.web} {
			// While Redis is away, readings are lost as a real sensor's would be.
			if err := s.writeUntil(ctx, now(), func(int) {}); err != nil && !errors.Is(err, fault.ErrTryAgain) {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
	}
	return nil
}

// prepare returns a store that the demo may use, with none of ids left in it. generated selects them.
func prepare(ctx context.Context, db *series.DB, base string, settings series.Settings, generated string, ids []series.ID) (name string, err error) {
	selector, err := series.ParseSelector(generated)
	if err != nil {
		return "", err
	}
	for name = range names(base) {
		store := db.Store(name)
		page, err := store.List(ctx, series.ListQuery{Selector: selector, Span: series.AllTime(), Limit: len(ids) + 1})
		if errors.Is(err, fault.ErrNotFound) {
			_, err = db.Create(ctx, name, settings)
			return name, err
		} else if err != nil {
			return "", err
		}
		foreign := func(e series.Extent) bool { return !slices.Contains(ids, e.Series) }
		if len(page.Series) > 0 && !slices.ContainsFunc(page.Series, foreign) {
			break
		}
	}
	// Not a drop: other series that were written beside ours stay.
	_, err = db.Store(name).Delete(ctx, selector, series.AllTime())
	return name, err
}
