package series

import (
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/registry"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// AlterOptions say how far [Store.AlterWith] may go.
type AlterOptions struct {
	Force bool `query:"force" doc:"Accept settings that remove stored points or rollups"`
	// A dry run needs no Force.
	DryRun bool `query:"dry-run" doc:"Report the settings and what they would remove, and change nothing"`
}

// Altered is a store's new settings, and what they cost.
type Altered struct {
	Settings Settings
	Removal  Removal
}

// Removal is what the next sweep removes under new settings, and would have kept
// under the old. It covers the log and the cold tier.
type Removal struct {
	Series  int   `json:"series" doc:"How many series lose anything"`
	Points  int64 `json:"points"`
	Buckets int64 `json:"buckets" doc:"Summaries of rollup tiers"`
	// Estimated is set if [Settings.AgeOut] decides some of it, or if an alter was forced
	// on a store that could not be read. The counts are then zero.
	Estimated bool `json:"estimated,omitempty" doc:"Set if a memory budget decides some of it, or if a forced alter could not count"`
}

// String returns such as "1,204 points and 60 rollup buckets from 3 series".
func (r Removal) String() string {
	if r.Series == 0 && r.Estimated {
		return "an unknown number of points and rollup buckets"
	}
	text := describeData(r.Series, r.Points, r.Buckets)
	if r.Estimated {
		return "about " + text
	}
	return text
}

func describeData(series int, points, buckets int64) string {
	text := amount.Of(points, "point")
	if buckets > 0 {
		text += " and " + amount.Of(buckets, "rollup bucket")
	}
	return fmt.Sprintf("%s from %s series", text, humanize.Comma(int64(series)))
}

// RemovalError is the [ErrInvalid] of an alter that would remove data and was not forced.
type RemovalError struct {
	Store   string
	Removal Removal
}

func (e *RemovalError) Error() string {
	return fmt.Sprintf("these settings would remove %s of store %s, so nothing was changed; check them (m is minutes, and mo months), "+
		"and if that is meant, repeat with --force (AlterOptions.Force)", e.Removal, e.Store)
}

func (*RemovalError) Unwrap() error { return fault.ErrConflict }

// Alter calls change on the store's settings, stores the result and returns it.
// change may be called again if another process gets in first. Other processes
// follow within a second, and data at the next sweep, which also fills a new tier.
//
// Settings under which that sweep would remove points or rollups that the present
// ones keep are refused with a [*RemovalError]; [Store.AlterWith] can force them.
// Alter works when Redis is at maxmemory. After any error but [ErrOutcomeUnknown],
// the settings are as they were.
func (s *Store) Alter(ctx context.Context, change func(*Settings)) (Settings, error) {
	altered, err := s.AlterWith(ctx, change, AlterOptions{})
	return altered.Settings, err
}

// AlterWith is [Store.Alter] with options, and also returns what the change removes.
func (s *Store) AlterWith(ctx context.Context, change func(*Settings), options AlterOptions) (altered Altered, err error) {
	for {
		exists := false
		err = s.use(ctx, emptyIfAbsent, func(in *instance) (err error) {
			altered, err = in.alter(ctx, change, options)
			exists = !errors.Is(err, shard.ErrGone)
			return err
		})
		if err != nil {
			return Altered{}, err
		}
		if exists {
			return altered, nil
		}
		// The default store is created with its new settings, so that no failure leaves it with others.
		settings, err := record{}.changed(change)
		if err != nil || options.DryRun {
			return Altered{Settings: settings}, err
		}
		r, err := s.db.resolve(ctx, s.name, &settings)
		if err != nil {
			return Altered{}, err
		}
		if r.has(settings) {
			return Altered{Settings: r.withDefaults()}, nil
		}
	}
}

// changed returns the record's settings after change, if a store can go from these to those.
func (r record) changed(change func(*Settings)) (Settings, error) {
	old, next := r.withDefaults(), r.withDefaults()
	change(&next)
	next = next.withDefaults()
	if next.Keyed != old.Keyed {
		return Settings{}, fault.Invalidf("a store is keyed or not from its creation; create another, and migrate into that")
	}
	if next.describe() != old.describe() {
		return Settings{}, fault.Invalidf("a store keeps its layout, duplicates, precision and shards (%s); migrate it to change those", old.describe())
	}
	if err := next.validate(); err != nil {
		return Settings{}, err
	}
	return next, nil
}

// alter does all that can fail before the one step that changes the registry.
func (in *instance) alter(ctx context.Context, change func(*Settings), options AlterOptions) (Altered, error) {
	db, name := in.db, in.shards.Store
	r, err := db.stores.Lookup(ctx, name)
	if err != nil {
		return Altered{}, err
	}
	for r.Identity == in.shards.Identity && r.Stage == registry.Ready {
		in.adopt(r)
		next := r
		if next.Settings, err = r.changed(change); err != nil {
			return Altered{}, err
		}
		removal, err := in.checkRemoval(ctx, r, next, options)
		if err != nil {
			return Altered{}, err
		}
		altered := Altered{next.withDefaults(), removal}
		if options.DryRun {
			return altered, nil
		}
		if err := db.claimObjects(ctx, name, &next); err != nil {
			return Altered{}, err
		}
		next = next.at(registry.Ready)
		if r, err = db.stores.Swap(ctx, name, r, next); err != nil {
			return Altered{}, fault.IfUnknown(err, "the new settings of store %s may be in force; see its info, or alter it again", name)
		}
		if r.Stored == next.Stored {
			in.adopt(r)
			in.copySettings(ctx, r)
			return altered, nil
		}
	}
	return Altered{}, shard.ErrGone
}

// checkRemoval counts what going from one record to the next removes, and fails unless options allow that.
func (in *instance) checkRemoval(ctx context.Context, old, next record, options AlterOptions) (Removal, error) {
	if _, err := in.shards.Statuses(ctx); err != nil {
		return Removal{}, err
	}
	counted, err := in.shards.Removal(ctx, old.rules(), next.rules())
	removal := Removal(counted)
	removal.Estimated = removal.Estimated && removal.Series > 0
	forced := options.Force && !options.DryRun
	switch {
	case errors.Is(err, shard.ErrGone), err != nil && ctx.Err() != nil:
		return Removal{}, err
	case err != nil && forced:
		// A damaged series or a cold tier that is down must not bar the way out of a full Redis.
		in.db.peer.Logger.Warn("a forced alter could not count what it removes", "store", in.shards.Store, "error", err)
		return Removal{Estimated: true}, nil
	case err != nil:
		return Removal{}, fmt.Errorf("cannot count what these settings would remove, so nothing was changed (--force goes on without the count): %w", err)
	case removal.Series > 0 && !options.Force && !options.DryRun:
		return Removal{}, &RemovalError{in.shards.Store, removal}
	}
	return removal, nil
}

// copySettings cannot fail an alter, which is in force by now. Only a person who
// rebuilds a lost registry reads the copies.
func (in *instance) copySettings(ctx context.Context, r record) {
	if err := in.shards.CopySettings(ctx, r.Stored); err != nil {
		in.db.peer.Logger.Warn("a store is altered, but its shards' spare copies of the settings are not; repeat the alter to renew them",
			"store", in.shards.Store, "error", err)
	}
}
