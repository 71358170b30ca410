package blocklist

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banredis"
	"github.com/redoubt/redoubt/internal/blocklist/bansql"
)

// A move keeps the list's identity, pages and feed, so checks and mirrors go on throughout.
// It runs under the list's lease, which keeps imports out. Its invariants:
//
//  1. Until the switch, Redis is the authority, and nothing finds what SQL has. A move that
//     stops before then has changed nothing, and the next begins afresh.
//  2. The switch is one script, which expects the last change that SQL was given. So SQL
//     has every change that Redis has acknowledged, and Redis takes no more.
//  3. The list then gets its name in SQL. Whoever meets a switched marker does that, so it
//     needs nothing of the process that made the switch.
//  4. Once SQL has it by name, that is its authority for good, even if Redis goes back
//     to before the switch.

// MoveOptions say who moves a list, for its history.
type MoveOptions struct {
	Operator string `query:"operator" value:"name" doc:"Who decided"`
	// Caller is as in [Change].
	Caller string
}

// MoveReport is what a move did.
type MoveReport struct {
	Revision  int64 `json:"revision" doc:"That of the move, or 0 if SQL was the authority already"`
	Entries   int   `json:"entries"`
	Revisions int   `json:"revisions" doc:"How many earlier ones Redis still had, with which the audit log begins"`
}

// MoveToSQL makes [SQL] the authority of a list that [Redis] holds alone, with its entries,
// its subscriptions and what Redis has of its history. Checks and single changes go on
// meanwhile, and imports wait. If it is cut short, call it again.
//
// From then on, a process needs the database to change the list.
func (l *List) MoveToSQL(ctx context.Context, options MoveOptions) (report MoveReport, err error) {
	if err := cmp.Or(checkCaller(options.Caller), ban.CheckName("operator", options.Operator, ban.MaxOperatorBytes)); err != nil {
		return report, err
	}
	if l.db.sql == nil {
		return report, fault.Invalidf("list %s needs a SQL database to move to; give one with --sql (Options.SQL)", l.name)
	}
	err = l.use(ctx, mustExist, func(in *instance) error {
		if in.sql != nil {
			return in.confirmMove(ctx)
		}
		if err := in.checkUnshadowed(ctx); err != nil {
			return err
		}
		m := &move{instance: in, options: options, touched: map[ban.Hash]bool{}}
		if err := in.redis.RunJob(ctx, func(job *banredis.Job) error { return m.run(ctx, job) }); err != nil {
			return err
		}
		report = m.report
		return banredis.ErrGone // The next instance is that of a list in SQL.
	})
	if report.Revision > 0 {
		err = fault.After(err, "list %s has left the redis authority, and its next use completes the move", l.name)
	}
	return report, err
}

// move is one attempt to copy a list to SQL, and make the switch.
type move struct {
	*instance
	options MoveOptions
	job     *banredis.Job
	rows    *bansql.Move
	report  MoveReport

	// marker is as of the last look at the feed. SQL has yet to hear of log, and of what
	// the list now has at the hashes in touched.
	marker  banredis.Marker
	log     []ban.Logged
	touched map[ban.Hash]bool
}

func (m *move) run(ctx context.Context, job *banredis.Job) (err error) {
	m.job = job
	settings := m.settings
	settings.Authority = SQL
	if err := job.BeginMove(ctx); err != nil {
		return err
	}
	target := &bansql.List{DB: m.db.sql.DB, Identity: m.redis.Identity, Hasher: m.redis.Format.Hasher, Now: m.db.now}
	if m.rows, err = target.ClaimMove(ctx, settings.stored()); err != nil {
		return err
	}
	// Had the lease lapsed before the claim, what SQL has might be another move's, and switched to.
	if err := job.Confirm(ctx); err != nil {
		return err
	}
	if err := m.rows.Clear(ctx, job.Renew); err != nil {
		return err
	}
	if err := m.copyEntries(ctx); err != nil {
		return err
	}
	const triesUnpaused, mostTries = 2, 20
	for tries := range mostTries {
		if tries >= triesUnpaused {
			if err := job.PauseWriters(ctx); err != nil {
				return err
			}
		}
		if switched, err := m.trySwitch(ctx, settings); switched || err != nil {
			return err
		}
	}
	return fault.TryAgainf("list %s changes faster than SQL takes it; move it at a quieter time", m.name)
}

func (m *move) copyEntries(ctx context.Context) error {
	if err := m.readFeed(ctx); err != nil {
		return err
	}
	clear(m.touched)
	return m.redis.Scan(ctx, 0, func(entries []ban.Hashed) error {
		m.report.Entries += len(entries)
		stored, err := m.rows.Add(ctx, entries)
		if stored && err == nil {
			err = m.readFeed(ctx) // Before it is trimmed.
		}
		return cmp.Or(err, m.job.Renew(ctx))
	})
}

func (m *move) readFeed(ctx context.Context) error {
	log, marker, whole, err := m.redis.LogAfter(ctx, m.marker.Position())
	if err != nil {
		return err
	}
	if m.marker.Exists() && !whole {
		return fault.TryAgainf("list %s changed too fast to be followed, or Redis rolled it back; move it again", m.name)
	}
	for _, r := range log {
		for _, change := range r.Changes {
			m.touched[change.Hash] = true
		}
	}
	m.marker, m.log, m.report.Revisions = marker, append(m.log, log...), m.report.Revisions+len(log)
	return nil
}

func (m *move) trySwitch(ctx context.Context, settings Settings) (switched bool, err error) {
	if err := m.readFeed(ctx); err != nil {
		return false, err
	}
	hashes := slices.Sorted(maps.Keys(m.touched))
	entries, err := m.redis.At(ctx, hashes)
	if err != nil {
		return false, err
	}
	entries = slices.DeleteFunc(entries, func(e ban.Hashed) bool { return !m.touched[e.Hash] })
	replaced, err := m.rows.Replace(ctx, hashes, entries)
	if err != nil {
		return false, err
	}
	m.report.Entries += len(entries) - replaced
	request := ban.Request{ID: redisx.NewToken(), Caller: m.options.Caller, Time: m.db.now()}
	summary := ban.Import{Reason: "moved from the redis authority", Operator: m.options.Operator, Added: m.report.Entries}
	head, err := m.rows.Seal(ctx, m.log, m.marker.Revision+1, request, summary)
	if err != nil {
		return false, err
	}
	m.log, m.touched = nil, map[ban.Hash]bool{}
	switched, err = m.job.Switch(ctx, m.marker.Position(), settings.stored(), head, summary)
	if switched {
		m.report.Revision = head.Revision
	}
	return switched, fault.After(err, "list %s may have moved; move it again to be sure", m.name)
}

// confirmMove fails unless SQL has the list by name.
func (in *instance) confirmMove(ctx context.Context) error {
	if _, err := in.sql.Head(ctx); err != nil {
		return err
	}
	m, err := in.catchUp(ctx)
	if err != nil || !m.Moving {
		return err
	}
	return in.completeMove(ctx, m)
}

// completeMove does what follows the switch that left the marker m.
func (in *instance) completeMove(ctx context.Context, m banredis.Marker) error {
	subscriptions, err := in.redis.Subscriptions(ctx)
	if err == nil {
		err = in.sql.Arrive(ctx, in.name, ban.Head{Revision: m.Revision, Token: m.Token}, subscriptions)
	}
	if err != nil {
		return err
	}
	return in.redis.EndMove(ctx, m)
}

// tryToCompleteMove is for a process that opens a list, and can check it in any case.
func (in *instance) tryToCompleteMove(ctx context.Context, m banredis.Marker) {
	ctx, cancel := peer.Hurry(ctx)
	defer cancel()
	_ = in.completeMove(ctx, m) // Whoever needs SQL to have the list tries again, and reports why it fails.
}

// explainMove is explainLoss for a list that is in Redis still, with marker m, but is on its way
// to SQL or has gone back to before its move. It reports false if neither is so.
func (in *instance) explainMove(ctx context.Context, m banredis.Marker, cause error) (explained bool, err error) {
	switch {
	case in.sql == nil && m.Undoes(in.redis.Last()):
		return true, fault.TryAgainf("Redis has gone back to before list %s moved to SQL, and any process that has the database rebuilds it; "+
			"try again shortly, or restart this process if the move was undone on purpose", in.name)
	case in.sql == nil:
		return false, nil
	case m.Token == "":
		r, err := in.db.sql.Lookup(ctx, in.name)
		if err != nil || r.Identity != m.Identity {
			return true, err
		}
		wake(in.db.publishSoon)
		return true, fault.TryAgainf("Redis has gone back to before list %s moved to SQL; try again shortly, or run block sync", in.name)
	case m.Moving && errors.Is(cause, bansql.ErrNoList):
		err := in.completeMove(ctx, m)
		return !errors.Is(err, bansql.ErrNoList), err
	}
	return false, nil
}
