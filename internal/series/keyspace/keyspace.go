// Package keyspace gives a keyed store the semantics of RedisTimeSeries's keys: duplicate policies,
// retention, rules and expiry. Its times are Unix milliseconds.
package keyspace

import (
	"context"
	"errors"
)

var errUnfinished = errors.New("the keyspace is not finished")

// Keyspace is the keys of one store. Its methods are safe for concurrent use.
type Keyspace struct{}

// Do carries out ops in order, and returns once each has its result and what they wrote is stored.
// The ops of concurrent calls share a transaction, so give it all of a pipeline's at once.
func (ks *Keyspace) Do(ctx context.Context, ops []Op) {}

// Step is a part of a transaction: either ops or a read.
type Step struct {
	Ops []Op
	// Read sees what the steps before it wrote. It may be called again, so it must start afresh.
	// An error of its own, such as ErrNoKey, is for it to keep; one that it returns fails the whole.
	Read func(*View) error
}

// Atomically carries out steps with nothing between them. In each shard, all that they write is stored
// or none of it. An op's verdict does not stop the others. The error is the store's or a Read's.
func (ks *Keyspace) Atomically(ctx context.Context, steps []Step) error { return errUnfinished }

// Read calls read with a view that has every write that any server has acknowledged. It calls it
// again only if the store is dropped and created anew meanwhile.
func (ks *Keyspace) Read(ctx context.Context, read func(*View) error) error { return errUnfinished }

// Wait calls ready, and again whenever the key may have changed through any server, until it
// returns true or an error. If ctx ends first, it returns ctx's error.
func (ks *Keyspace) Wait(ctx context.Context, key string, ready func() (bool, error)) error {
	return errUnfinished
}

// Now returns the time on Redis's clock, by which keys expire. It makes no round trip.
func (ks *Keyspace) Now() int64 { return 0 }

// Flush deletes every key.
func (ks *Keyspace) Flush(ctx context.Context) error { return errUnfinished }

// View reads keys, for the length of the call that it was given to. It is for one goroutine.
type View struct{}

// Key is a key as a view found it.
type Key struct {
	Name string
	Attributes
}

// Filter is a condition on a label: its value is one of Values or, if Negated is set, none of them.
// A missing label has the value "".
type Filter struct {
	Label   string
	Values  []string
	Negated bool
}

// Key finds a key, or fails with ErrNoKey.
func (v *View) Key(name string) (*Key, error) { return nil, errUnfinished }

// Select returns the keys that pass all filters, in byte order of their names.
func (v *View) Select(filters []Filter) ([]*Key, error) { return nil, errUnfinished }

// Names visits the names of up to limit keys from a cursor on, and returns the next cursor. The first is 0,
// and so is the one after the last key. A key that keeps its name throughout is visited exactly once.
func (v *View) Names(cursor uint64, limit int, visit func(name string)) (next uint64, _ error) {
	return 0, errUnfinished
}

// Count returns how many keys there are, and how many of them have an expiry.
func (v *View) Count() (keys, expiring int, _ error) { return 0, 0, errUnfinished }

// Flush deletes every key, as a part of the view's transaction if it has one.
func (v *View) Flush() error { return errUnfinished }

// Last returns a sample for each key, whose Time is -1 if there is none. kind is Get, GetLatest or GetOpen.
func (v *View) Last(keys []*Key, kind Kind) ([]Sample, error) { return nil, errUnfinished }

// Scan reads the samples of many keys that are within their retention.
type Scan struct {
	Keys []*Key
	// From and To are both included.
	From, To int64
	// Reverse takes each key's windows from the latest back.
	Reverse bool
	// Limit, if not zero, ends a key once Visit has taken so many of its samples. It may be offered more.
	Limit int
	// Visit receives a window's samples in time order, whichever the direction, and returns how many it
	// took. It may change the slice but not keep it, and runs concurrently for different keys.
	Visit func(key int, samples []Sample) (taken int, err error)
	// Done, if set, is called for each key that has been read, in order, on the caller's goroutine.
	Done func(key int) error
}

// Scan carries out a scan.
func (v *View) Scan(scan Scan) error { return errUnfinished }

// Stats describe a key's samples within its retention. The times are 0 if it has none.
type Stats struct {
	Samples, First, Last int64
	// Bytes estimates the key's memory in Redis, and Chunks counts the runs in which it is stored.
	Bytes, Chunks int64
}

// Stats measures a key.
func (v *View) Stats(key *Key) (Stats, error) { return Stats{}, errUnfinished }
