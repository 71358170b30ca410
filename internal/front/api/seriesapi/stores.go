package seriesapi

import (
	"cmp"
	"context"
	"reflect"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/series"
)

// Stores is the names of all stores.
type Stores struct {
	Stores []string `json:"stores"`
}

// Stores returns them in order.
func (s *Service) Stores(ctx context.Context) (Stores, error) {
	names, err := s.db.Stores(ctx)
	return Stores{orEmpty(names)}, err
}

// Configured is a store and the settings that it has.
type Configured struct {
	Store    string   `json:"store"`
	Settings Settings `json:"settings"`
}

// Create makes a store, or finds that it exists with the same settings.
func (s *Service) Create(ctx context.Context, store string, changes Changes) (Configured, error) {
	settings, err := changes.apply(series.Settings{})
	if err != nil {
		return Configured{}, err
	}
	created, err := s.db.Create(ctx, store, settings)
	if err != nil {
		return Configured{}, err
	}
	settings, err = created.Settings(ctx)
	return Configured{store, settingsOf(settings)}, fault.After(err, "store %s was created", store)
}

// Altered is a store's settings after an alter, and what they cost.
type Altered struct {
	Configured
	DryRun  bool            `json:"dry_run,omitempty"`
	Removal *series.Removal `json:"removal,omitempty" doc:"What the next sweep removes that the old settings kept; absent if nothing"`
}

// Alter makes all of the changes, or none.
func (s *Service) Alter(ctx context.Context, store string, changes Changes, options series.AlterOptions) (Altered, error) {
	if reflect.ValueOf(changes).IsZero() {
		return Altered{}, fault.Invalidf("there is nothing to alter; give a setting, such as a retention")
	}
	var invalid error
	altered, err := s.db.Store(store).AlterWith(ctx, func(settings *series.Settings) {
		*settings, invalid = changes.apply(*settings)
		if invalid != nil {
			*settings = series.Settings{Shards: -1} // The store refuses these, and so changes nothing.
		}
	}, options)
	if err := cmp.Or(invalid, err); err != nil {
		return Altered{}, err
	}
	result := Altered{Configured: Configured{store, settingsOf(altered.Settings)}, DryRun: options.DryRun}
	if altered.Removal != (series.Removal{}) {
		result.Removal = &altered.Removal
	}
	return result, nil
}

// Sweep applies a store's retention, rollups, cold tier and memory budget now.
func (s *Service) Sweep(ctx context.Context, store string) (series.Swept, error) {
	return s.db.Store(store).Sweep(ctx)
}

// Flushed names a store whose log has been folded.
type Flushed struct {
	Store string `json:"flushed"`
}

// Flush returns once all that was written before it is folded.
func (s *Service) Flush(ctx context.Context, store string) (Flushed, error) {
	return Flushed{store}, s.db.Store(store).Flush(ctx)
}

// Drop removes a store and all its points.
func (s *Service) Drop(ctx context.Context, store string) (api.Dropped, error) {
	return api.Dropped{Name: store}, s.db.Drop(ctx, store)
}

// AcceptLoss gives up a store that was lost, and leaves alone any that has taken its name.
func (s *Service) AcceptLoss(ctx context.Context, store string) (api.Accepted, error) {
	return api.Accepted{Name: store}, s.db.AcceptLoss(ctx, store)
}
