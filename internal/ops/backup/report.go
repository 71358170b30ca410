package backup

import (
	"time"

	"github.com/redoubt/redoubt/internal/base/dump"
)

// State is what a listing can tell of a backup.
type State string

const (
	// Complete has its manifest, and every file at its size.
	Complete State = "complete"
	// Partial is as sound, but lacks something that could not be read.
	Partial State = "partial"
	// Unfinished is being taken, or was cut short.
	Unfinished State = "unfinished"
	Damaged    State = "damaged"
)

// Inventory is a shelf's backups, newest first.
type Inventory struct {
	Location string   `json:"location"`
	Backups  []Backup `json:"backups"`
}

// Backup describes one.
type Backup struct {
	ID      string         `json:"id"`
	State   State          `json:"state" enum:"complete,partial,unfinished,damaged"`
	Damage  string         `json:"damage,omitempty"`
	Began   time.Time      `json:"began" doc:"It has every write that was acknowledged before this"`
	Ended   time.Time      `json:"ended,omitzero"`
	Prefix  string         `json:"prefix,omitempty"`
	Rotates bool           `json:"rotates" doc:"Whether newer backups may push it out"`
	Bytes   int64          `json:"bytes"`
	Stores  []Holding      `json:"stores"`
	Lost    []LostStore    `json:"lost,omitempty" doc:"Stores that had vanished since an earlier backup, without being dropped"`
	Missing []MissingStore `json:"missing,omitempty" doc:"What a partial backup lacks"`
}

// Holding is what a backup has of one store.
type Holding struct {
	Name
	dump.Counts
	Bytes int64 `json:"bytes"`
	InSQL bool  `json:"in_sql,omitempty" doc:"Whether a SQL database is its authority"`
}

func (s savedStore) describe() Holding {
	return Holding{s.name(), s.Counts, bytesOf(s), s.InSQL}
}

func (f *folder) describe() Backup {
	b := Backup{ID: f.id, State: Unfinished, Began: timeOf(f.id), Stores: []Holding{}}
	for _, size := range f.sizes {
		b.Bytes += size
	}
	if m := f.manifest; m != nil {
		b.State, b.Ended, b.Prefix, b.Rotates, b.Lost = Complete, m.Ended, m.Prefix, m.Rotates, m.Lost
		if len(m.Missing) > 0 {
			b.State, b.Missing = Partial, m.Missing
		}
		for _, s := range m.Stores {
			b.Stores = append(b.Stores, s.describe())
		}
	}
	if f.damage != nil {
		b.State, b.Damage = Damaged, f.damage.Error()
	}
	return b
}

// Taken is a new backup.
type Taken struct {
	Location string `json:"location"`
	Backup
	Removed  []string `json:"removed,omitempty" doc:"The backups that it pushed out, and the remains of those that were cut short"`
	Warnings []string `json:"warnings,omitempty"`
}

// Restored is what a restore did, or in a dry run would do.
type Restored struct {
	Backup string          `json:"backup"`
	Began  time.Time       `json:"began"`
	DryRun bool            `json:"dry_run,omitempty"`
	Stores []RestoredStore `json:"stores"`
}

// Action is what a restore does about a store.
type Action string

const (
	Created     Action = "created"
	Overwritten Action = "overwritten"
	// Kept is a store that an interrupted run had finished, or an audit log that is there.
	Kept Action = "kept"
	// Rebuilt is a store that SQL still had, and of which Redis has its copy again.
	Rebuilt Action = "rebuilt"
	// Left is a store that was not restored. Its notes say why.
	Left Action = "left"
)

// RestoredStore is one store's part in a restore.
type RestoredStore struct {
	Holding
	Action Action   `json:"action"`
	Notes  []string `json:"notes,omitempty"`
}
