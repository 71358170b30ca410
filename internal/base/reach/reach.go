// Package reach is the stores, lists and graphs that a caller may use or hear of.
//
// A reach travels in the request's context, so that a hint deep in a store keeps to it
// too. A context with none, such as a command's or a program's, reaches everything.
package reach

import (
	"context"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
)

// Kind is a kind of store, as its commands and routes spell it.
type Kind string

// The kinds.
const (
	Series Kind = "series"
	Block  Kind = "block"
	Graph  Kind = "graph"
)

// Everything is the one pattern that covers the server and its Redis as a whole.
const Everything = "*"

// HistoryStore has the watcher's readings of every store, list and graph, so series/*
// does not cover it.
const HistoryStore = "_watch"

// Reach is a set of patterns: KIND/NAME, KIND/* or [Everything].
type Reach []string

// Validate refuses a reach that is empty, or has what is no pattern.
func (r Reach) Validate() error {
	const forms = "series/NAME, block/NAME or graph/NAME, with * for any name, or * alone for everything"
	if len(r) == 0 {
		return fault.Invalidf("it reaches nothing; name %s", forms)
	}
	for _, pattern := range r {
		kind, name, _ := strings.Cut(pattern, "/")
		known := slices.Contains([]Kind{Series, Block, Graph}, Kind(kind))
		if pattern != Everything && (!known || name != "*" && peer.CheckName(kind, name) != nil) {
			return fault.Invalidf("it can reach only %s", forms)
		}
	}
	return nil
}

type contextKey struct{}

// Limit returns a context that reaches only r.
func Limit(ctx context.Context, r Reach) context.Context {
	return context.WithValue(ctx, contextKey{}, r)
}

// Of returns the reach of a context.
func Of(ctx context.Context) Reach {
	if r, limited := ctx.Value(contextKey{}).(Reach); limited {
		return r
	}
	return Reach{Everything}
}

// CoversAll reports whether r has [Everything].
func (r Reach) CoversAll() bool { return slices.Contains(r, Everything) }

// Covers reports whether r has the store, list or graph of a name.
func (r Reach) Covers(kind Kind, name string) bool {
	if r.CoversAll() || slices.Contains(r, string(kind)+"/"+name) {
		return true
	}
	return slices.Contains(r, string(kind)+"/*") && (kind != Series || name != HistoryStore)
}

// Filter removes, in place, the names that r does not cover.
func (r Reach) Filter(kind Kind, names []string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return !r.Covers(kind, name) })
}

// Check refuses a name that r does not cover, in the same words whether or not it exists.
func (r Reach) Check(kind Kind, name string) error {
	if r.Covers(kind, name) {
		return nil
	}
	return fault.Newf(fault.ErrForbidden, "this token reaches only %s; use one that reaches %s/%.80s", strings.Join(r, ", "), kind, name)
}

// CheckAll refuses unless r has [Everything].
func (r Reach) CheckAll() error {
	if r.CoversAll() {
		return nil
	}
	return fault.Newf(fault.ErrForbidden, "this token reaches only %s, and the route concerns the whole server; use one that reaches *", strings.Join(r, ", "))
}
