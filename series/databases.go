package series

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/labels"
)

// knownDatabases is the Influx database names whose points have no label.
type knownDatabases struct {
	names  []string
	readAt time.Time
}

// ClaimDatabase reports whether points that come under an Influx database name keep
// their series as it is. That is so for the first name that any process claims, for as
// long as the store lasts. Give the points of any other name the label influx_db.
func (s *Store) ClaimDatabase(ctx context.Context, name string) (first bool, err error) {
	if err := checkClaim(name); err != nil {
		return false, err
	}
	err = s.use(ctx, createIfAbsent, func(in *instance) error {
		// Only a drop or a failover ends a claim, so it is repeated now and then.
		known := in.databases.Load()
		if known == nil || time.Since(known.readAt) >= settingsLag {
			wanted := []string{name}
			if known != nil {
				wanted = known.names
			}
			names, err := in.shards.ClaimDatabases(ctx, wanted)
			if err != nil {
				return err
			}
			known = &knownDatabases{names, time.Now()}
			in.databases.Store(known)
		}
		first = slices.Contains(known.names, name)
		return nil
	})
	return first, err
}

func checkClaim(name string) error {
	if name == "" {
		return fault.Invalidf("a database name cannot be empty; points that have none need no claim")
	}
	return labels.CheckDatabase(name)
}

// inheritDatabases lets the collectors of source go on with their series in s, unless s
// has a claim of its own. They may then name s as their database, so that name is added,
// unless it already stands for other series.
func (s *Store) inheritDatabases(ctx context.Context, source *Store) error {
	var names []string
	var namesakes []labels.ID
	selector, err := labels.ParseSelector("{" + labels.DatabaseLabel + `="` + s.name + `"}`)
	if err != nil {
		return err
	}
	err = source.use(ctx, mustExist, func(in *instance) (err error) {
		var selectErr error
		names, err = in.shards.Databases(ctx)
		namesakes, selectErr = in.shards.Select(ctx, selector)
		return cmp.Or(err, selectErr)
	})
	if err != nil || len(names) == 0 {
		return err
	}
	if len(namesakes) == 0 && !slices.Contains(names, s.name) {
		names = append(names, s.name)
	}
	return s.use(ctx, mustExist, func(in *instance) error {
		_, err := in.shards.ClaimDatabases(ctx, names)
		return err
	})
}
