package series_test

import (
	"context"
	"math"
	"slices"
	"testing"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

func TestMigrateResumesCatchesUpAndKeepsSettings(t *testing.T) {
	t.Parallel()
	db := start(t, redistest.Start(t).Client())
	settings := series.Settings{Duplicates: series.KeepAll, Precision: series.Microseconds}
	old := db.create(t, settings)
	for range 3 {
		write(t, old, "a", fromNewYear(ramp(0, 4000))...)
	}
	check(t, old.Write(t.Context(), fleet(300, at(newYear+1, math.NaN()))))
	const points = 12_300
	migrate := func(options series.MigrateOptions) series.CopyReport {
		t.Helper()
		report, err := db.Migrate(t.Context(), "s", "new", options)
		check(t, err)
		return report
	}

	options := series.MigrateOptions{Shards: 5}
	options.DryRun = true
	equal(t, migrate(options).Copied, points)
	_, err := db.Store("new").Settings(t.Context())
	wantError(t, err, series.ErrNotFound, "no store new")

	ctx, kill := context.WithCancel(t.Context())
	defer kill()
	options.CopyOptions = series.CopyOptions{Progress: func(series.CopyProgress) { kill() }}
	killed, err := db.Migrate(ctx, "s", "new", options)
	wantError(t, err, series.ErrTryAgain, "canceled")

	write(t, old, "a", at(newYear, 0), at(newYear-second, 7))
	report := migrate(options)
	equal(t, []int64{report.Present, report.Copied, int64(report.Series)}, []int64{killed.Copied, points + 2 - killed.Copied, 301})
	equal(t, report.Complete() && report.Present > 0 && report.SourceBytes > 0 && report.TargetBytes > 0, true)
	got, want := contents(t, db.Store("new")), contents(t, old)
	samePoints(t, got["a"], want["a"])
	delete(got, "a")
	delete(want, "a")
	equal(t, got, want)

	has, err := db.Store("new").Settings(t.Context())
	check(t, err)
	equal(t, []any{has.Duplicates, has.Precision, has.Shards}, []any{series.KeepAll, series.Microseconds, 5})
}

func TestMigrateRefusesWhatCannotBeMeant(t *testing.T) {
	t.Parallel()
	db := start(t, redistest.Start(t).Client())
	db.create(t, series.Settings{})
	_, err := db.Create(t.Context(), "taken", series.Settings{Shards: 2})
	check(t, err)
	for _, c := range []struct {
		from, to string
		options  series.MigrateOptions
		words    string
	}{
		{"s", "s", series.MigrateOptions{}, "into itself"},
		{"absent", "new", series.MigrateOptions{}, "no store absent"},
		{"s", "taken", series.MigrateOptions{Shards: 3}, "exists with other settings"},
		{"s", "new", series.MigrateOptions{Layout: "tree", CopyOptions: series.CopyOptions{DryRun: true}}, "not a layout"},
	} {
		_, err := db.Migrate(t.Context(), c.from, c.to, c.options)
		wantError(t, err, series.ErrInvalid, c.words)
	}
	names, err := db.Stores(t.Context())
	check(t, err)
	equal(t, slices.Contains(names, "new"), false)
}
