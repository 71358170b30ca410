package follow

import (
	"context"
	"iter"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// Importer is an import that a store has open. From then on the store notes what users
// do, and that overrules the import's own changes. Renew may be called beside the other methods.
type Importer interface {
	// Renew keeps it open for another ImportTerm.
	Renew(context.Context) error
	// Apply makes changes by the rules of Decide, each follower's in order.
	Apply(context.Context, []Change) (Receipt, error)
	// Add is Apply with the verb Add for very many edges. They come in order of kind, last first, and
	// then of follower and of followee, with no pair twice in a kind. Only a follower who has
	// more than the limit comes oldest first. stored hears of each edge once, when its result is safe.
	Add(ctx context.Context, edges iter.Seq2[Edge, error], stored func(Edge, Result)) error
	// Close deletes its notes. If it fails, a drain does that once the term is over.
	Close(context.Context) error
}

// ImportTerm is how long an import may be silent before it is taken for dead.
const ImportTerm = time.Minute

// ErrImportLapsed stops an import whose notes are gone, since it might undo what users did.
var ErrImportLapsed = fault.TryAgainf("the import lost track of the changes made since it began, in a stall of a minute or in a failover; start it again")

// Alias stands for a user in a note, which may outlive the user's removal. It is a salted hash.
type Alias uint64

// Note is a change that a user made while an import was open, whether or not it found anything to do.
type Note struct {
	Verb               Verb
	Kind               Kind
	Since              Seconds
	Follower, Followee Alias
}

// Noteworthy reports whether a change with a result gets a Note. write.lua has this too.
func Noteworthy(c Change, r Result) bool {
	return !r.Refused() && c.Verb != Restate && (c.Verb != Approve || r.Altered())
}

// Overrides is what some notes come to, in whatever order they are taken.
type Overrides struct {
	alias   func(User) Alias
	removed map[Alias]bool
	edges   map[aliasedEdge]override
}

type aliasedEdge struct {
	follower, followee Alias
	kind               Kind
}

type override struct {
	// until is the time of the newest edge that was to be ended, if ended is set.
	until                Seconds
	ended, made, blocked bool
}

// NewOverrides has taken no note.
func NewOverrides(alias func(User) Alias) *Overrides {
	return &Overrides{alias, map[Alias]bool{}, map[aliasedEdge]override{}}
}

// Take adds a note.
func (o *Overrides) Take(n Note) {
	edit := func(e aliasedEdge, with override) {
		had := o.edges[e]
		o.edges[e] = override{max(had.until, with.until), had.ended || with.ended, had.made || with.made, had.blocked || with.blocked}
	}
	switch ended := (override{until: n.Since, ended: true}); {
	case n.Verb == Remove:
		o.removed[n.Follower] = true
	case n.Verb == Unfollow:
		edit(aliasedEdge{n.Follower, n.Followee, KindFollow}, ended)
		edit(aliasedEdge{n.Follower, n.Followee, KindRequest}, ended)
	case n.Verb == End:
		edit(aliasedEdge{n.Follower, n.Followee, n.Kind}, ended)
	case n.Kind == KindBlock:
		edit(aliasedEdge{n.Follower, n.Followee, KindBlock}, override{made: true})
		edit(aliasedEdge{n.Follower, n.Followee, KindFollow}, override{blocked: true})
		edit(aliasedEdge{n.Followee, n.Follower, KindFollow}, override{blocked: true})
	default:
		edit(aliasedEdge{n.Follower, n.Followee, actOf(n.Kind)}, override{made: true})
	}
}

// actOf takes a request for a follow, which is what its sender asked for.
func actOf(kind Kind) Kind {
	if kind == KindRequest {
		return KindFollow
	}
	return kind
}

// Overrule returns Overruled or Blocked for a change of the import's that is not to be made, and otherwise zero.
func (o *Overrides) Overrule(c Change) Result {
	if len(o.removed)+len(o.edges) == 0 || c.Verb == Restate {
		return 0
	}
	follower, followee := o.alias(c.Follower), o.alias(c.Followee)
	edge, act := o.edges[aliasedEdge{follower, followee, c.Kind}], o.edges[aliasedEdge{follower, followee, actOf(c.Kind)}]
	switch adds := c.Verb == Add; {
	case adds && act.blocked:
		return Blocked
	case adds && (o.removed[follower] || o.removed[followee] || edge.ended && c.Since <= edge.until), !adds && act.made:
		return Overruled
	}
	return 0
}
