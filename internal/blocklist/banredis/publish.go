package banredis

import (
	"context"
	"math"
	"slices"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banpage"
)

// Publishing brings Redis's copy of a list into line with SQL. Any process may do it at any
// time, and none needs a lock. Its invariants:
//
//  1. SQL comes first. A revision is committed there before it is published, and nothing is
//     ever written back from a copy.
//  2. No page goes back in time. A page is read first, then its hash range is read from SQL,
//     and the result is written only if the page's stamp is unchanged. So the slowest of a
//     writer, a replay and a sync can neither drop a ban nor revive one.
//  3. Revisions are published in order, and each once. A commit expects the marker's revision,
//     and writes the next revision, its pages and its event in one script.
//  4. Redis follows one history. The marker has its revision's token, and if SQL has another,
//     nothing is published until a sync restarts the copy.
//  5. An import and a rebuild are copied by a reconciliation, under the lease. Until its last
//     step the marker is Behind or Loading, so checks ask SQL and mirrors keep their list.
//  6. A commit expects the marker's epoch, so none lands in a copy that has been restarted.

// CatchUp publishes the revisions that SQL has and Redis lacks, in order, and
// returns the marker that results. Imports among them are left to a reconciliation.
func (l *List) CatchUp(ctx context.Context) (m Marker, err error) {
	release, err := l.lockWrites(ctx)
	if err != nil {
		return m, err
	}
	defer release()
	// What comes after the revisions that SQL had at first is for its own writers.
	goal := int64(math.MaxInt64)
	for more := true; more && err == nil; {
		err = l.untilFresh(ctx, func(bool) error {
			m, err = l.Marker(ctx)
			if err != nil || m.Revision >= goal {
				more = false
				return err
			}
			backlog, err := l.SQL.Since(ctx, m.head())
			if err != nil {
				return err
			}
			more = backlog.More
			l.due.Store(backlog.Revision)
			if backlog.Head == m.head() {
				return nil
			}
			if !more {
				goal = min(goal, backlog.Revision)
			}
			// Pages far too few for an import would each be huge.
			if weight := m.Weight + backlog.Weight; backlog.Imported > 0 && banpage.LevelFor(weight) > m.Level+2 {
				more = true
				return l.restart(ctx, m, backlog.Head, weight)
			}
			return l.publish(ctx, &m, backlog)
		})
	}
	return m, err
}

// Lags reports whether the pages under a marker are known to lack something that SQL has.
func (l *List) Lags(m Marker) bool { return m.Behind() || m.Revision < l.due.Load() }

func (l *List) publish(ctx context.Context, m *Marker, backlog ban.Backlog) error {
	changes := backlog.Changes
	hashes := ban.HashesOf(changes)
	want := pagesOf(func(Marker) []ban.Hash { return hashes })
	if l.PlainSets {
		want = l.coveringPages(keysIn(changes))
	}
	v, err := l.read(ctx, want)
	if err != nil {
		return err
	}
	c := l.newCommit(*m)
	c.expect("revision", m.Revision)
	c.set("revision", backlog.Revision)
	c.Set["token"] = backlog.Token
	if backlog.Imported > 0 {
		c.set("imported", backlog.Imported)
	}
	var all []ban.Hashed
	for _, p := range v.pages {
		entries, err := l.SQL.Between(ctx, p.id.Start(), p.id.End())
		if err != nil {
			return err
		}
		all = append(all, entries...)
		// A page that is missing looks the same once it has been split.
		if p.data == "" {
			c.expect("level", int64(v.Level))
			c.expect("frontier", v.Frontier)
		}
		if slices.ContainsFunc(hashes, func(at ban.Hash) bool { return v.shape().PageAt(at) == p.id }) {
			c.rewrite(p, entries)
		} else {
			c.replace(p, samePage)
		}
	}
	if v.State == Loading {
		c.Weight = 0 // The marker has that of the whole list.
	}
	c.announce(banpage.Event{Reload: backlog.Imported > 0}, changes, all)
	// At maxmemory, an unban takes along the bans that it would otherwise wait behind.
	c.grows = c.grows && !slices.ContainsFunc(changes, func(change ban.Hashed) bool { return change.Action != ban.Ban })
	if _, err = c.run(ctx); err != nil {
		return err
	}
	*m = v.after(c)
	m.Revision, m.Token, m.Imported = backlog.Revision, backlog.Token, max(m.Imported, backlog.Imported)
	l.last.Store(new(*m))
	return nil
}
