package dump

import "context"

// SQLKeeper is the Keeper of a kind whose authority may be a database.
type SQLKeeper interface {
	Keeper
	// Survivor returns Intact or Uncopied if the database still has a saved store, and else Other.
	Survivor(context.Context, Store) (Occupant, error)
	// Rebuild brings Redis's copy of a store into line with the database.
	Rebuild(ctx context.Context, name string) error
}

// ListKeeper is the Keeper of the blocklists.
type ListKeeper interface {
	SQLKeeper
	// DroppedLogs keeps the audit logs that a database has of lists that were dropped.
	DroppedLogs() Keeper
}

// DatabaseError is List's error if only the database could not be read. It comes with the
// stores that Redis knows of.
type DatabaseError struct{ Err error }

func (e *DatabaseError) Error() string { return e.Err.Error() }
func (e *DatabaseError) Unwrap() error { return e.Err }

// OfDatabase returns a [DatabaseError], or nil for nil.
func OfDatabase(err error) error {
	if err == nil {
		return nil
	}
	return &DatabaseError{err}
}

// MovedNote is for a store that takes the name of one in another database.
const MovedNote = "was in another SQL database, which is left as it is; give every process this one"
