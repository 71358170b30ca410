package dump

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/registry"
)

// Options are what a restore tells each store.
type Options struct {
	// Backup is the backup's id, which the restored store remembers.
	Backup string
	// SpreadOver is the number of primaries if the store moves into a Cluster, and else 0.
	SpreadOver int
	// Repack allows the packed layout where the server cannot hold the store's own.
	Repack bool
}

// Plan is the three steps that restore one store. Every process refuses to use it from
// Begin until Finish or, where a store in SQL replaces another, from the end of Fill.
type Plan struct {
	Occupant Occupant
	// Notes say how the store will differ from the saved one.
	Notes []string

	// Begin takes the name, unless its occupant has changed, and removes that.
	Begin func(context.Context) error
	// Fill returns what it stored.
	Fill   func(context.Context, Records) (Counts, error)
	Finish func(context.Context) error
	// Confirm returns once an occupant that is Restored is at the client's Ack level, as an
	// earlier Finish may not have been. It is nil for a store in SQL.
	Confirm func(context.Context) error
}

// Occupant is what has a store's name.
type Occupant int

const (
	Nothing Occupant = iota
	// Unfinished is a restore that is under way or was cut short.
	Unfinished
	// Restored is a store that came from the same backup, and may have changed since.
	Restored
	// Other is any other store, or its keys.
	Other
	// Intact is the saved store itself, still in its database, with what was written since.
	Intact
	// Uncopied is one that is intact, and that Redis has lost.
	Uncopied
)

// OccupantOf tells the occupant from a registry's record.
func (o Options) OccupantOf(stage registry.Stage, restoredFrom string) Occupant {
	switch {
	case stage == "" || stage == registry.Dropping:
		return Nothing
	case stage == registry.Restoring:
		return Unfinished
	case restoredFrom == o.Backup:
		return Restored
	}
	return Other
}

// Restoring is the error of using a store, list or graph that is being restored.
func Restoring(noun, name string) error {
	return fault.TryAgainf("%s %s is being restored; try again once that is done or, if it was cut short, run the restore again", noun, name)
}

// Overtaken is the error of a restore whose store another process has changed.
func Overtaken(noun, name string) error {
	return fault.TryAgainf("%s %s was created, dropped or flushed during the restore; run the restore again", noun, name)
}

// Unreadable is the error of a record or a description that no Save wrote.
func Unreadable(noun, name string, cause error) error {
	return fault.Damagedf("the backup of %s %s cannot be read (%w); if a newer Redoubt wrote it, upgrade", noun, name, cause)
}

// ParseSettings refuses a field that T lacks: ignoring a setting would break its promise.
func ParseSettings[T any](noun string, s Store, validate func(T) error) (settings T, err error) {
	decoder := json.NewDecoder(strings.NewReader(string(s.Settings)))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&settings)
	if err == nil {
		err = validate(settings)
	}
	if err != nil {
		return settings, Unreadable(noun, s.Name, err)
	}
	return settings, nil
}
