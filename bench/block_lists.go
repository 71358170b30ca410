package main

import (
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/testkit/sqltest"
)

const listName = "bench"

var feedOptions = blocklist.ImportOptions{Source: "threat-feed", Reason: "seen scanning or guessing passwords", For: 7 * day, Replace: true, Force: true}

// openLists connects as another process would, until the scope ends.
func (s *session) openLists(options blocklist.Options) *blocklist.DB {
	client := s.dial()
	s.Cleanup(func() { _ = client.Close() })
	options.Prefix = s.prefix
	db, err := blocklist.Open(s.ctx, client, options)
	s.check(err)
	s.Cleanup(func() { _ = db.Close() })
	return db
}

func (s *session) createList(options blocklist.Options, settings blocklist.Settings) *blocklist.List {
	if options.SQL != nil {
		settings.Authority = blocklist.SQL
	}
	list, err := s.openLists(options).Create(s.ctx, listName, settings)
	s.check(err)
	return list
}

// newList makes a list that is removed when the scope ends. Its authority is SQL if
// the options have a database.
func (s *session) newList(options blocklist.Options) *blocklist.List {
	s.Cleanup(s.removeKeys)
	return s.createList(options, blocklist.Settings{})
}

// newDatabase starts a server that syncs each commit to disk.
func (s *session) newDatabase(dialect sqlx.Dialect) *sqltest.Database {
	return sqltest.Start(s, dialect).New(s)
}

func (s *session) importFile(list *blocklist.List, path string, options blocklist.ImportOptions) blocklist.ImportReport {
	file, err := os.Open(path)
	s.check(err)
	defer file.Close()
	im := list.Import(options)
	s.check(im.ReadFile(path, file, blocklist.FileOptions{}))
	return s.commit(im)
}

func (s *session) commit(im *blocklist.Import) blocklist.ImportReport {
	report, err := im.Commit(s.ctx)
	s.check(err)
	s.check(report.Unpublished)
	return report
}

// fill imports a feed, in place of any other.
func (s *session) fill(list *blocklist.List, f *feed) {
	r := s.importFile(list, f.path, feedOptions)
	if stored := r.Added + r.Changed + r.Renewed + r.Unchanged; stored != len(f.addresses)+len(f.ranges) {
		s.Fatalf("bench: importing %v stored %d entries", f, stored)
	}
}

// published fails unless a change has reached Redis, and returns its revision.
func (s *session) published(outcome blocklist.Outcome, err error) int64 {
	s.check(err)
	s.check(outcome.Unpublished)
	return outcome.Revision
}

// lift removes what the change would ban.
func (s *session) lift(list *blocklist.List, ban blocklist.Change) (revision int64) {
	ban.For = 0
	return s.published(list.Remove(s.ctx, ban))
}

func changeOf(value string) blocklist.Change {
	return blocklist.Change{Kind: blocklist.IP, Value: value, Reason: "too many failed logins", Operator: "bench", For: time.Hour}
}

func (s *session) mirror(list *blocklist.List) *blocklist.Mirror {
	m, err := list.Mirror(s.ctx, blocklist.MirrorOptions{})
	s.check(err)
	s.Cleanup(func() { _ = m.Close() })
	if status := m.Status(); !status.Loaded {
		s.Fatalf("bench: the mirror did not load: %v", status.Err)
	}
	return m
}

// disagreements counts the addresses about which a direct check or the mirror is wrong.
func (s *session) disagreements(list *blocklist.List, m *blocklist.Mirror, addresses []netip.Addr, want func(netip.Addr) bool) (direct, mirrored int) {
	for batch := range slices.Chunk(addresses, blocklist.MaxCheck) {
		values := make([]string, len(batch))
		for i, addr := range batch {
			values[i] = addr.String()
		}
		decisions, err := list.Check(s.ctx, blocklist.IP, values...)
		s.check(err)
		for i, addr := range batch {
			if decisions[i].Blocked != want(addr) {
				direct++
			}
			if m.Blocked(s.ctx, blocklist.Visitor{IP: addr}) != want(addr) {
				mirrored++
			}
		}
	}
	return direct, mirrored
}

// checkAnswers tries listed addresses, the edges of ranges, and the neighbours of both.
func (s *session) checkAnswers(list *blocklist.List, m *blocklist.Mirror, f *feed) {
	var probes []netip.Addr
	for i, span := range f.ranges[:min(len(f.ranges), 500)] {
		probes = append(probes, f.addresses[i], f.addresses[i].Next(), span.From().Prev(), span.From(), span.To(), span.To().Next())
	}
	if direct, mirrored := s.disagreements(list, m, probes, f.blocks); direct+mirrored > 0 {
		s.Fatalf("bench: of %d answers, %d direct ones and %d of the mirror's are wrong", len(probes), direct, mirrored)
	}
}
