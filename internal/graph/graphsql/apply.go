package graphsql

import (
	"cmp"
	"context"
	"database/sql"
	"time"

	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// Invariants:
//  1. A transaction locks the rows of both users before it reads or edits any edge between
//     them, and privacy is an edge. So no block, follow or change of privacy overtakes another.
//  2. A user's counts equal their lists at every commit. So an edge is looked for only if
//     the counts at both its ends allow for it.
//  3. An id's version never goes back, not even when the id is erased and used again.

// Applied is what a transaction did, and what the copies must hear once it commits.
type Applied struct {
	Results []follow.Result
	// A small transaction has Updates, and a large one Notices.
	Updates []follow.Update
	Notices []Notice
	// Unchanged has the versions of the users whom it left as they were.
	Unchanged map[follow.User]int64
}

// Apply makes changes in order, all or none.
func (g *Graph) Apply(ctx context.Context, changes []follow.Change, request follow.Request) (Applied, error) {
	return g.applyFor(ctx, "", changes, request)
}

// applyFor takes the id of the import whose changes they are, or "".
func (g *Graph) applyFor(ctx context.Context, importID string, changes []follow.Change, request follow.Request) (a Applied, err error) {
	began := time.Now()
	a, err = g.commit(ctx, importID, changes, request)
	if len(changes) > follow.MaxBatch {
		g.db.Yield(ctx, time.Since(began))
	}
	return a, err
}

func (g *Graph) commit(ctx context.Context, importID string, changes []follow.Change, request follow.Request) (a Applied, err error) {
	err = g.write(ctx, len(changes), func(tx *sqlx.Tx) (err error) {
		a, err = (&transaction{Graph: g, tx: tx, importID: importID}).apply(ctx, changes, request)
		return err
	})
	return a, err
}

// ApplyIn is Apply within the caller's transaction.
func (g *Graph) ApplyIn(ctx context.Context, callers *sql.Tx, changes []follow.Change, request follow.Request) (Applied, error) {
	tx, err := g.db.Join(ctx, callers)
	if err != nil {
		return Applied{}, err
	}
	return (&transaction{Graph: g, tx: tx, joined: true}).apply(ctx, changes, request)
}

// locked runs do under some users' locks, and saves what it edits. The copies of those who change are discarded.
func (g *Graph) locked(ctx context.Context, users []follow.User, do func(*transaction) error) error {
	return g.write(ctx, len(users), func(tx *sqlx.Tx) error {
		t := &transaction{Graph: g, tx: tx, large: true, edges: map[link]edgeState{}}
		err := t.lock(ctx, users)
		if err == nil {
			err = do(t)
		}
		if err != nil {
			return err
		}
		return t.save(ctx)
	})
}

// transaction works out changes in memory, under its users' locks.
type transaction struct {
	*Graph
	tx *sqlx.Tx
	// joined is set for the caller's, whose snapshot may be older than the locks. MySQL must then be
	// asked for the newest rows. PostgreSQL fails at the locks, and SQLite has one writer.
	joined bool
	// restoring is set while the graph has no name, and so no copies.
	restoring bool
	// large is set if the copies are to be discarded, and not brought up to date.
	large bool
	// importID is set if the changes are an import's. imports counts those that are open.
	importID string
	imports  int

	accounts map[follow.User]*account
	sorted   []*account
	edges    map[link]edgeState
	// tiesChanged is set once a count has that is not of follows.
	tiesChanged bool
	Applied
}

type edgeState struct{ was, is follow.Tie }

func (t *transaction) apply(ctx context.Context, changes []follow.Change, request follow.Request) (Applied, error) {
	if len(changes) == 0 {
		return Applied{}, nil
	}
	t.large = len(changes) > follow.MaxBatch
	users := make([]follow.User, 0, 2*len(changes))
	for _, c := range changes {
		users = append(users, c.Follower, c.Followee)
	}
	if err := t.lock(ctx, users); err != nil {
		return Applied{}, err
	}
	repeated, err := t.recall(ctx, request)
	if err == nil && !repeated {
		err = t.decide(ctx, changes)
	}
	if err == nil && !repeated && t.imports > 0 && t.importID == "" && !request.Unnoted {
		err = t.noteChanges(ctx, changes)
	}
	if err == nil {
		err = t.save(ctx)
	}
	if err == nil && request.ID != "" && !repeated && !t.Results[0].Refused() {
		_, err = t.tx.Exec(ctx, "INSERT INTO {receipts} (graph, id, digest, result, made) VALUES (?, ?, ?, ?, ?)",
			t.id, request.ID, request.Digest, int64(t.Results[0]), t.now())
		if sqlx.IsDuplicate(err) {
			err = follow.ErrRequestReused // A true repeat would have waited for our locks.
		}
	}
	return t.Applied, err
}

// recall reports whether a request has been answered, and takes that answer.
func (t *transaction) recall(ctx context.Context, request follow.Request) (repeated bool, err error) {
	if request.ID == "" {
		return false, nil
	}
	probe := sqlx.Probe{Select: "digest, result", From: "{receipts}", Where: t.ours + " AND id = ?", Newest: t.joined}
	err = t.tx.Probe(ctx, probe, []any{request.ID}, func(scan scanner) error {
		digest, result := "", byte(0)
		if err := scan(&digest, &result); err != nil || digest != request.Digest {
			return cmp.Or(err, follow.ErrRequestReused)
		}
		t.Results = []follow.Result{follow.Result(result)}
		return nil
	})
	return len(t.Results) > 0, err
}

func (t *transaction) decide(ctx context.Context, changes []follow.Change) error {
	var links []link
	for _, c := range changes {
		links = t.appendRelevant(links, c)
	}
	t.edges = make(map[link]edgeState, len(changes))
	if err := t.load(ctx, links); err != nil {
		return err
	}
	overrides, err := t.overrides(ctx)
	if err != nil {
		return err
	}
	t.Results = make([]follow.Result, len(changes))
	for i, c := range changes {
		t.Results[i] = overrides.Overrule(c)
		if t.Results[i] != 0 {
			continue
		}
		var standing follow.Standing
		links = t.appendRelevant(links[:0], c)
		for _, l := range links {
			if l.from == c.Follower {
				standing.Out[l.kind] = t.edges[l].is
			} else {
				standing.In[l.kind] = t.edges[l].is
			}
		}
		var made [follow.Kinds]int
		for kind, counts := range t.accounts[c.Follower].Counts {
			made[kind] = counts[follow.Following]
		}
		var edits []follow.Edit
		t.Results[i], edits = follow.Decide(c, standing, made, t.maxFollowing)
		for _, edit := range edits {
			t.edit(edit)
		}
	}
	return nil
}

// appendRelevant appends the links that bear on a change, and that may exist.
func (t *transaction) appendRelevant(links []link, c follow.Change) []link {
	a, b := t.accounts[c.Follower], t.accounts[c.Followee]
	if b.Counts[follow.KindPrivate][follow.Following] > 0 {
		links = append(links, link{b.user, b.user, follow.KindPrivate})
	}
	for kind := range follow.KindPrivate {
		if mayLink(a, b, kind) {
			links = append(links, link{a.user, b.user, kind})
		}
		// Of the other's edges, a block bears on any change, and the rest only on a block.
		if mayLink(b, a, kind) && (kind == follow.KindBlock || c.Kind == follow.KindBlock) {
			links = append(links, link{b.user, a.user, kind})
		}
	}
	return links
}

func mayLink(from, to *account, kind follow.Kind) bool {
	return from != to && from.Counts[kind][follow.Following] > 0 && to.Counts[kind][follow.Followers] > 0
}

// load reads some links between users who are locked.
func (t *transaction) load(ctx context.Context, links []link) error {
	return t.find(ctx, t.tx, links, t.joined, func(e follow.Edge) {
		tie := follow.Tie{Exists: true, Since: e.Since}
		t.edges[linkOf(e)] = edgeState{tie, tie}
	})
}

// edit adds an edge that is absent, or ends one that is there.
func (t *transaction) edit(e follow.Edit) {
	l := linkOf(e.Edge)
	state := edgeState{was: t.edges[l].was}
	if e.Present {
		state.is = follow.Tie{Exists: true, Since: e.Since}
	}
	t.edges[l] = state
	t.step(e, e.Follower, follow.Following, e.Followee)
	if e.Kind != follow.KindPrivate {
		t.step(e, e.Followee, follow.Followers, e.Follower)
	}
}

// step counts an edit at one of its ends.
func (t *transaction) step(e follow.Edit, u follow.User, side follow.Side, other follow.User) {
	a, by := t.accounts[u], -1
	if e.Present {
		by = 1
	}
	t.setCount(a, e.Kind, side, a.Counts[e.Kind][side]+by)
	if t.large {
		return
	}
	// Where a copy does not hold the list, the update only takes it to the next version.
	copied := e.Kind == follow.KindFollow || side == follow.Following
	t.Updates = append(t.Updates, follow.Update{
		User: u, Version: a.Version, Counts: a.Counts[follow.KindFollow],
		Kind: e.Kind, Side: side, Record: follow.NewRecord(e.Since, other), Present: e.Present && copied,
	})
}

// save writes all that has been edited, with what the copies must hear.
func (t *transaction) save(ctx context.Context) error {
	var gone, made []follow.Edge
	for l, state := range t.edges {
		if state.was.Exists && state.is != state.was {
			gone = append(gone, l.at(state.was.Since))
		}
		if state.is.Exists && state.is != state.was {
			made = append(made, l.at(state.is.Since))
		}
	}
	err := t.deleteEdges(ctx, gone)
	if err == nil {
		err = t.insertEdges(ctx, made)
	}
	if err == nil {
		err = t.saveUsers(ctx)
	}
	if err != nil || t.restoring {
		return err
	}
	return t.enqueue(ctx)
}
