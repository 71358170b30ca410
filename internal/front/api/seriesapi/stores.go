package seriesapi

import (
	"cmp"
	"context"
	"reflect"

	"github.com/redoubt/redoubt/internal/base/fault"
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

// AlterOptions say how far an alter may go.
type AlterOptions struct {
	Force  bool `query:"force" doc:"Accept settings that remove stored points or rollups"`
	DryRun bool `query:"dry-run" doc:"Report the settings and what they would remove, and change nothing"`
}

// Altered is a store's settings after an alter, and what they cost.
type Altered struct {
	Configured
	DryRun  bool     `json:"dry_run,omitempty"`
	Removal *Removal `json:"removal,omitempty" doc:"What the next sweep removes that the old settings kept; absent if nothing"`
}

// Removal is [series.Removal] as JSON.
type Removal struct {
	Series    int   `json:"series" doc:"How many series lose anything"`
	Points    int64 `json:"points"`
	Buckets   int64 `json:"buckets" doc:"Summaries of rollup tiers"`
	Estimated bool  `json:"estimated,omitempty" doc:"Set if a memory budget decides some of it, or if a forced alter could not count"`
}

// Alter makes all of the changes, or none.
func (s *Service) Alter(ctx context.Context, store string, changes Changes, options AlterOptions) (Altered, error) {
	if reflect.ValueOf(changes).IsZero() {
		return Altered{}, fault.Invalidf("there is nothing to alter; give a setting, such as a retention")
	}
	var invalid error
	altered, err := s.db.Store(store).AlterWith(ctx, func(settings *series.Settings) {
		*settings, invalid = changes.apply(*settings)
		if invalid != nil {
			*settings = series.Settings{Shards: -1} // The store refuses these, and so changes nothing.
		}
	}, series.AlterOptions(options))
	if err := cmp.Or(invalid, err); err != nil {
		return Altered{}, err
	}
	result := Altered{Configured: Configured{store, settingsOf(altered.Settings)}, DryRun: options.DryRun}
	if altered.Removal != (series.Removal{}) {
		result.Removal = new(Removal(altered.Removal))
	}
	return result, nil
}

// Swept is what a sweep did.
type Swept struct {
	Expired      int64 `json:"expired" doc:"Points removed"`
	Archived     int64 `json:"archived" doc:"Points moved to the cold tier"`
	Retired      int   `json:"retired" doc:"Series found or left empty"`
	FilesWritten int   `json:"files_written"`
	FilesDeleted int   `json:"files_deleted"`
	Held         bool  `json:"held" doc:"Whether old points were kept because an adoption or migration has not completed"`
}

// Sweep applies a store's retention, rollups, cold tier and memory budget now.
func (s *Service) Sweep(ctx context.Context, store string) (Swept, error) {
	swept, err := s.db.Store(store).Sweep(ctx)
	return Swept(swept), err
}

// Flushed names a store whose log has been folded.
type Flushed struct {
	Store string `json:"flushed"`
}

// Flush returns once all that was written before it is folded.
func (s *Service) Flush(ctx context.Context, store string) (Flushed, error) {
	return Flushed{store}, s.db.Store(store).Flush(ctx)
}

// Dropped names a store that is gone.
type Dropped struct {
	Store string `json:"dropped"`
}

// Drop removes a store and all its points.
func (s *Service) Drop(ctx context.Context, store string) (Dropped, error) {
	return Dropped{store}, s.db.Drop(ctx, store)
}

// Accepted names a store whose loss is no longer an alert.
type Accepted struct {
	Store string `json:"accepted"`
}

// AcceptLoss gives up a store that was lost, and leaves alone any that has taken its name.
func (s *Service) AcceptLoss(ctx context.Context, store string) (Accepted, error) {
	return Accepted{store}, s.db.AcceptLoss(ctx, store)
}
