// Package lifecycle is how a series store, a list or a graph comes to be, is found by
// its name, is dropped, and is noticed to be lost.
//
// A name may be dropped and used again. Each life of a name has a random identity, which
// the store's markers carry. An instance is what a process holds of one life.
//
// All three kinds of store use [Instances]. Series stores and graphs, whose keys lie in
// many slots, also use [Records] and [Manager]. A list has one slot, so one script
// creates or drops it.
package lifecycle

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
)

// defaultName is that of the one store of each kind that its first write creates.
const defaultName = "default"

// Absence is what a call does about a store that does not exist.
type Absence int

const (
	// MustExist fails.
	MustExist Absence = iota
	// EmptyIfAbsent does nothing for the default store, and fails for any other.
	EmptyIfAbsent
	// CreateIfAbsent creates the default store, and fails for any other.
	CreateIfAbsent
	// SkipIfAbsent does nothing for any store.
	SkipIfAbsent
)

// ErrClosed is the error of a call after Close.
var ErrClosed = fault.Invalidf("the DB is closed; open another")

// Instances is the table of the instances that a DB has open. It is safe for concurrent use.
//
// Nothing tells a process that a store has gone. It keeps an instance until a call finds
// that the store's marker is missing or is another's, and only then asks why.
type Instances[I any] struct {
	Peer *peer.Peer
	// Noun is store, list or graph.
	Noun string
	// Open attaches the store of a name, and returns nil if there is none.
	Open func(ctx context.Context, name string) (*I, error)
	// CreateDefault attaches the default store, after creating it if there is none.
	CreateDefault func(context.Context) (*I, error)
	NotFound      func(ctx context.Context, name string) error
	// Gone is the errors by which a call finds that its instance's store has gone.
	Gone []error
	// ExplainLoss is given such an error. It returns nil if the call is to be made again,
	// and detaches the instance if that is of no further use.
	ExplainLoss func(in *I, ctx context.Context, cause error) error
	// Annotate, if set, takes the place of [fault.After] in noting that a call which
	// failed has created the default store.
	Annotate func(err error, format string, args ...any) error

	mu       sync.RWMutex
	attached map[string]attached[I]
}

type attached[I any] struct {
	instance *I
	identity string
}

// Use calls do with a name's instance, and again with its successor if the store turns
// out to have been dropped or restored.
func (t *Instances[I]) Use(ctx context.Context, name string, absent Absence, do func(*I) error) error {
	const mostSuccessors = 10
	for range mostSuccessors {
		if t.Peer.Lifetime.Err() != nil {
			return ErrClosed
		}
		in, err := t.Find(ctx, name, absent)
		creates := in == nil && err == nil && absent == CreateIfAbsent
		if creates {
			in, err = t.CreateDefault(ctx)
		}
		if in == nil {
			return err
		}
		err = do(in)
		gone := slices.ContainsFunc(t.Gone, func(gone error) bool { return errors.Is(err, gone) })
		if !gone && creates {
			return t.afterCreating(err)
		}
		if !gone {
			return err
		}
		if err := t.ExplainLoss(in, ctx, err); err != nil {
			return err
		}
	}
	return fault.TryAgainf("%s %s keeps being replaced; try again", t.Noun, name)
}

func (t *Instances[I]) afterCreating(err error) error {
	annotate := fault.After
	if t.Annotate != nil {
		annotate = t.Annotate
	}
	return annotate(err, "%s %s was created", t.Noun, defaultName)
}

// Find returns a name's instance, or nil and no error for a store that may be absent, and is.
func (t *Instances[I]) Find(ctx context.Context, name string, absent Absence) (*I, error) {
	if in := t.Attached(name); in != nil {
		return in, nil
	}
	in, err := t.Open(ctx, name)
	mayBeAbsent := absent == SkipIfAbsent || absent != MustExist && name == defaultName
	if in == nil && err == nil && !mayBeAbsent {
		return nil, t.NotFound(ctx, name)
	}
	return in, err
}

// Attached returns a name's instance, or nil. It does no I/O.
func (t *Instances[I]) Attached(name string) *I {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.attached[name].instance
}

// Attach makes in the instance of a name, unless that has one of the same identity. It
// returns the one in use.
func (t *Instances[I]) Attach(name, identity string, in *I) *I {
	t.mu.Lock()
	defer t.mu.Unlock()
	if known := t.attached[name]; known.identity == identity {
		return known.instance
	}
	if t.attached == nil {
		t.attached = map[string]attached[I]{}
	}
	t.attached[name] = attached[I]{in, identity}
	return in
}

// Detach forgets a name's instance if that is in, or if in is nil.
func (t *Instances[I]) Detach(name string, in *I) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if in == nil || t.attached[name].instance == in {
		delete(t.attached, name)
	}
}

// WithAttached adds the names that have an instance to some others, and puts them in
// order. The upkeep needs both, to notice a store in use that Redis has lost.
func (t *Instances[I]) WithAttached(names []string) []string {
	t.mu.RLock()
	defer t.mu.RUnlock()
	names = slices.AppendSeq(names, maps.Keys(t.attached))
	slices.Sort(names)
	return slices.Compact(names)
}
