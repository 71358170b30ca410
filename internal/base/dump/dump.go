// Package dump is how a store gives its content to a backup, and takes it back.
// The content is a sequence of records that name no key, shard or file, so that it
// fits any server. docs/internals/backups.md has their formats.
package dump

import (
	"context"
	"encoding/json"
	"errors"
)

// Store is what a backup says of a series store, a list or a graph.
type Store struct {
	Name     string `json:"name"`
	Identity string `json:"identity"`
	// Settings is the JSON of its package's Settings.
	Settings json.RawMessage `json:"settings"`
	// InSQL is set if a database is the authority.
	InSQL bool `json:"in_sql,omitzero"`
	// Token is that of a SQL list's last revision.
	Token string `json:"token,omitzero"`
	// LeftOut is set by List if it knows that the store cannot be saved, and says why.
	LeftOut error `json:"-"`
	Counts
	// Groups is a series store's consumer groups, and Removing the users whom a graph is removing.
	Groups   []string `json:"groups,omitzero"`
	Removing []string `json:"removing,omitzero"`
	// Awaited is how many log entries each group that was behind had yet to acknowledge.
	Awaited map[string]int64 `json:"awaited,omitempty"`
	// Databases is the Influx database names whose points have no label in a series store.
	Databases []string `json:"databases,omitzero"`
}

// Counts is how much a store holds. Each kind has its own fields.
type Counts struct {
	Series     int64 `json:"series,omitzero"`
	Points     int64 `json:"points,omitzero"`
	ColdPoints int64 `json:"cold_points,omitzero" doc:"Those of the points that are in the cold tier"`
	Summaries  int64 `json:"summaries,omitzero" doc:"Rollup buckets for times whose points have expired"`
	Entries    int64 `json:"entries,omitzero"`
	Changes    int64 `json:"changes,omitzero" doc:"The changes to entries in a SQL list's audit log"`
	Revision   int64 `json:"revision,omitzero"`
	Follows    int64 `json:"follows,omitzero"`
	Requests   int64 `json:"requests,omitzero"`
	Blocks     int64 `json:"blocks,omitzero"`
	Mutes      int64 `json:"mutes,omitzero"`
	Private    int64 `json:"private,omitzero" doc:"A graph's private accounts"`
}

// Keeper is the stores of one kind under one key prefix.
type Keeper interface {
	// List returns their names and identities. It may fail with a [DatabaseError].
	List(context.Context) ([]Store, error)
	// Save writes every change that a listed store had acknowledged before the call, and
	// completes its description. It holds up no writer.
	Save(context.Context, *Store, Sink) error
	// Superseded reports whether a store that is no longer listed was dropped or
	// restored over, as opposed to lost.
	Superseded(context.Context, Store) (bool, error)
	// Plan looks at where a saved store would go. It writes nothing.
	Plan(context.Context, Store, Options) (*Plan, error)
}

// ErrGone is Save's error for a store that has gone since it was listed.
var ErrGone = errors.New("the store is gone")

// Sink takes a store's records. It is safe for concurrent use, and keeps no slice.
type Sink interface {
	Write(record []byte) error
	// Restart forgets those written so far.
	Restart() error
}

// Records visits a store's records in order, afresh at each call. visit may keep them.
type Records func(visit func(record []byte) error) error

// Access is embedded by each kind's DB. Its method is unexported, which lets the DB
// be given to [KeeperOf] and keeps backups out of the public API.
type Access func() Keeper

func (a Access) keeper() Keeper { return a() }

// KeeperOf returns the Keeper of a DB.
func KeeperOf(db interface{ keeper() Keeper }) Keeper { return db.keeper() }
