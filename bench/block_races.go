package main

import (
	"net/netip"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/sqltest"
)

const racingPairs, pairsAtOnce = 2000, 16

func raceOn(dialect sqlx.Dialect) func(*session) {
	return func(s *session) {
		f := s.newFeed(1, publicIPv4)
		printTitle("%d simultaneous bans and unbans in %s, %d pairs at once, during syncs of %v", racingPairs, dialect, pairsAtOnce, f)
		r := s.race(s.newDatabase(dialect), f)
		var row []string
		for _, n := range []int{r.banned, r.syncs, r.repaired, r.inSQL, r.direct, r.mirrored} {
			row = append(row, strconv.Itoa(n))
		}
		printTable([]string{"bans that won", "syncs", "repaired by them", "wrong in SQL", "in Redis", "in a mirror"}, [][]string{row})
		s.report.atMost("Divergence after ban/unban races, "+string(dialect), float64(r.repaired+r.inSQL+r.direct+r.mirrored), 0, "")
	}
}

// raceResult counts what syncs repaired as well, since that would hide divergence.
type raceResult struct{ banned, syncs, repaired, inSQL, direct, mirrored int }

// race expects the change with the later revision to win. No upkeep runs, and no
// sync starts after the last pair.
func (s *session) race(database *sqltest.Database, f *feed) (r raceResult) {
	withSQL := func() blocklist.Options { return blocklist.Options{SQL: database.Open(), NoUpkeep: true} }
	banner := s.newList(withSQL())
	lifter, syncer := s.openLists(withSQL()).List(listName), s.openLists(withSQL()).List(listName)
	checker := s.openLists(blocklist.Options{NoUpkeep: true}).List(listName) // It cannot fall back on SQL.
	s.Logf("  import: %v", timed(func() { s.fill(banner, f) }).Round(time.Millisecond))

	// Half are banned beforehand, and one in five is a range.
	addresses, changes := make([]netip.Addr, racingPairs), make([]blocklist.Change, racingPairs)
	before := banner.Import(blocklist.ImportOptions{Source: "race"})
	for i := range changes {
		addresses[i] = unlisted(i)
		changes[i] = changeOf(valueOf(addresses[i], i%5 == 0))
		changes[i].Source = "race"
		if i%2 == 0 {
			s.check(before.Add(blocklist.Entry{Kind: blocklist.IP, Value: changes[i].Value}))
		}
	}
	s.commit(before)
	m := s.mirror(checker)

	var syncTimes []time.Duration
	stop := repeat(0, func(int) {
		began := time.Now()
		v, err := syncer.Sync(s.ctx)
		syncTimes = append(syncTimes, time.Since(began))
		s.check(err)
		r.repaired += v.Missing + v.Extra + v.Changed + v.DamagedPages
	})
	bannedAt, liftedAt := make([]int64, racingPairs), make([]int64, racingPairs)
	began := time.Now()
	var pairs errgroup.Group
	pairs.SetLimit(pairsAtOnce)
	for i, change := range changes {
		pairs.Go(func() error {
			var both sync.WaitGroup
			both.Go(func() { bannedAt[i] = s.published(banner.Ban(s.ctx, change)) })
			both.Go(func() { liftedAt[i] = s.lift(lifter, change) })
			both.Wait()
			return nil
		})
	}
	s.check(pairs.Wait())
	s.Logf("  pairs: %v", time.Since(began).Round(time.Millisecond))
	r.syncs = stop()
	s.Logf("  a sync: %v", middle(syncTimes).Round(time.Millisecond))

	inSQL, want, last := s.valuesOf(banner, "race"), map[netip.Addr]bool{}, int64(0)
	for i, addr := range addresses {
		want[addr], last = bannedAt[i] > liftedAt[i], max(last, bannedAt[i], liftedAt[i])
		if want[addr] {
			r.banned++
		}
		if inSQL[changes[i].Value] != want[addr] {
			r.inSQL++
		}
	}
	redistest.Eventually(s, "the mirror to hear of the last change", func() bool { return m.Status().Revision >= last })
	r.direct, r.mirrored = s.disagreements(checker, m, addresses, func(addr netip.Addr) bool { return want[addr] })
	s.checkAnswers(checker, m, f)
	return r
}

// valuesOf reads a source's values from the list's authority.
func (s *session) valuesOf(list *blocklist.List, source string) map[string]bool {
	values := map[string]bool{}
	for query := (blocklist.Query{Filter: blocklist.Filter{Source: source}, Limit: blocklist.MaxPage}); ; {
		page, err := list.Entries(s.ctx, query)
		s.check(err)
		for _, e := range page.Entries {
			values[e.Value] = true
		}
		query.Cursor = page.Next
		if page.Next == "" {
			return values
		}
	}
}
