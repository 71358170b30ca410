package blocklist_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/sqltest"
)

// users returns an import of some, by which source "feed" bans them for a day.
func users(list *blocklist.List, options blocklist.ImportOptions, ids []int) *blocklist.Import {
	options.Source, options.For = "feed", 24*time.Hour
	im := list.Import(options)
	for _, id := range ids {
		_ = im.Add(userEntry(id)) // Commit reports it.
	}
	return im
}

// userEntry gives some users a reason or a time of their own.
func userEntry(id int) blocklist.Entry {
	e := blocklist.Entry{Kind: blocklist.User, Value: strconv.Itoa(id)}
	if id%10 == 1 {
		e.Reason = "case " + e.Value
	}
	if id%10 == 2 {
		e.Created = time.Unix(int64(id), 0).UTC()
	}
	return e
}

func numbers(from, until int) (ids []int) {
	for id := from; id < until; id++ {
		ids = append(ids, id)
	}
	return ids
}

func TestARefreshAuditsOnlyWhatDiffers(t *testing.T) {
	forDialects(t, append([]sqlx.Dialect{""}, sqltest.Dialects...), func(t *testing.T, s *site, _ *redistest.Server) {
		ctx, list := t.Context(), s.create(blocklist.Settings{})
		must(users(list, blocklist.ImportOptions{}, numbers(0, 300)).Commit(ctx))
		for round := 1; round <= 2; round++ {
			s.clock.pass(time.Hour)
			im := users(list, blocklist.ImportOptions{Replace: true}, numbers(3*round+1, 300+3*round))
			wantError(t, im.Add(blocklist.Entry{Kind: blocklist.User, Value: strconv.Itoa(3 * round), Reason: "another"}), nil)
			r := must(im.Commit(ctx))
			want(t, "added, changed, renewed, removed", [4]int{r.Added, r.Changed, r.Renewed, r.Removed}, [4]int{3, 1, 296, 3})
			want(t, "renewed in the history", must(list.History(ctx, blocklist.HistoryQuery{})).Events[0].Renewed, 296)
			if s.database != nil {
				want(t, "audit rows", s.rows("audit"), 300+7*round)
			}
		}
		s.clock.pass(23*time.Hour + 30*time.Minute)
		wantSound(t, list, 300)
		s.clock.pass(time.Hour)
		wantSound(t, list, 0)
		if s.database != nil {
			want(t, "rows to read, and audit rows", [2]int{s.rows("imported"), s.rows("audit")}, [2]int{0, 314})
		}
		s.wantQuietLog()
	})
}

func TestASmallFeedIsRenewedInPlace(t *testing.T) {
	for entries, replace := range map[int]bool{1: true, 5: false, 20: true} {
		t.Run(strconv.Itoa(entries), func(t *testing.T) {
			s, _ := alone(t, sqlx.SQLite)
			list := s.create(blocklist.Settings{})
			// The first import is an ordinary write, and the first refresh makes a term of it.
			for _, rowsEach := range []int{1, 2, 2, 2} {
				s.clock.pass(23 * time.Hour)
				must(users(list, blocklist.ImportOptions{Replace: replace}, numbers(0, entries)).Commit(t.Context()))
				want(t, "audit rows", s.rows("audit"), rowsEach*entries)
			}
			s.clock.pass(23 * time.Hour)
			wantSound(t, list, entries)
		})
	}
}

// refreshModel has what source "feed" should have, and each user's history.
type refreshModel struct {
	*site
	*rand.Rand
	list    *blocklist.List
	entries map[int]blocklist.Entry
	history map[int][]string
}

const modelUsers = 200

func TestRefreshesMatchAModel(t *testing.T) {
	forDialects(t, sqltest.Dialects, func(t *testing.T, s *site, _ *redistest.Server) {
		m := &refreshModel{s, rand.New(rand.NewPCG(*seed, 0)), s.create(blocklist.Settings{}), map[int]blocklist.Entry{}, map[int][]string{}}
		for step := range 12 {
			s.clock.pass(time.Duration(1+m.IntN(8)) * time.Hour)
			if step == 8 {
				s.clock.pass(24 * time.Hour)
			}
			maps.DeleteFunc(m.entries, func(_ int, e blocklist.Entry) bool { return !e.Expires.After(s.clock.now()) })
			m.change(m.IntN(modelUsers))
			m.refresh(m.IntN(2) == 0)
			m.compareEntries()
			if step%4 == 3 {
				wantSound(t, m.list, len(m.entries))
			}
		}
		m.compareHistories()
		s.wantQuietLog()
	})
}

func (m *refreshModel) record(id int, revision int64, e blocklist.Entry) {
	m.entries[id] = e
	if e.Action == blocklist.Remove {
		delete(m.entries, id)
	}
	m.history[id] = slices.Insert(m.history[id], 0, fmt.Sprint(revision, e.Action, e.Operator, e.Expires))
}

func (m *refreshModel) change(id int) {
	c := blocklist.Change{Kind: blocklist.User, Value: strconv.Itoa(id), Source: "feed"}
	if _, banned := m.entries[id]; banned && m.IntN(2) == 0 {
		m.record(id, must(m.list.Remove(m.t.Context(), c)).Revision, blocklist.Entry{Action: blocklist.Remove})
		return
	}
	c.For = 100 * time.Hour
	e := blocklist.Entry{Kind: c.Kind, Value: c.Value, Action: blocklist.Ban, Source: c.Source, Created: m.clock.now(), Expires: m.clock.now().Add(c.For)}
	m.record(id, must(m.list.Ban(m.t.Context(), c)).Revision, e)
}

// refresh lacks a few users. Some of those, and of its own, are changed singly while it is being written.
func (m *refreshModel) refresh(replace bool) {
	ids := m.Perm(modelUsers)
	lacking, ids := ids[:8], ids[8:]
	var removed []int
	for id := range m.entries {
		if replace && !slices.Contains(ids, id) {
			removed = append(removed, id)
		}
	}
	options := blocklist.ImportOptions{Replace: replace, Operator: strconv.Itoa(m.IntN(2)), Progress: func(int, int) {
		m.change(lacking[0])
		m.change(lacking[1])
		m.change(ids[0])
		m.change(ids[0])
		m.change(ids[1])
	}}
	r := must(users(m.list, options, ids).Commit(m.t.Context()))
	for _, id := range removed {
		m.record(id, r.Revision, blocklist.Entry{Action: blocklist.Remove, Operator: options.Operator})
	}
	for _, id := range ids {
		e := userEntry(id)
		e.Action, e.Source, e.Operator, e.Expires = blocklist.Ban, "feed", options.Operator, m.clock.now().Add(24*time.Hour)
		if e.Created.IsZero() {
			e.Created = m.clock.now()
		}
		m.record(id, r.Revision, e)
	}
}

// compareEntries looks at SQL, at its view, and at Redis's copy.
func (m *refreshModel) compareEntries() {
	ctx := m.t.Context()
	listed, copied, viewed := map[int]blocklist.Entry{}, map[int]blocklist.Entry{}, map[int]blocklist.Entry{}
	for _, e := range must(m.list.Entries(ctx, blocklist.Query{Limit: 1000})).Entries {
		listed[must(strconv.Atoi(e.Value))] = e
	}
	var values []string
	for id := range modelUsers {
		values = append(values, strconv.Itoa(id))
	}
	for id, d := range must(m.list.Check(ctx, blocklist.User, values...)) {
		if d.Blocked {
			copied[id] = d.Entries[0]
		}
	}
	rows := must(m.database.Open().QueryContext(ctx, "SELECT kind, value, source, action, reason, operator, created, expires FROM rd_block_entries"))
	defer rows.Close()
	for rows.Next() {
		var e blocklist.Entry
		var created, expires int64
		wantError(m.t, rows.Scan(&e.Kind, &e.Value, &e.Source, &e.Action, &e.Reason, &e.Operator, &created, &expires), nil)
		e.Created, e.Expires = time.UnixMilli(created).UTC(), time.UnixMilli(expires).UTC()
		id := must(strconv.Atoi(e.Value))
		want(m.t, "an earlier row of the view", viewed[id], blocklist.Entry{})
		if e.Expires.After(m.clock.now()) {
			viewed[id] = e
		}
	}
	wantError(m.t, rows.Err(), nil)
	for id := range modelUsers {
		e := m.entries[id]
		want(m.t, "the entry in SQL, Redis and the view", [3]blocklist.Entry{listed[id], copied[id], viewed[id]}, [3]blocklist.Entry{e, e, e})
	}
}

func (m *refreshModel) compareHistories() {
	for id := 0; id < modelUsers; id += 7 {
		var got []string
		for q, more := (blocklist.HistoryQuery{Kind: blocklist.User, Value: strconv.Itoa(id), Limit: 8}), true; more; more = q.Cursor != "" {
			page := must(m.list.History(m.t.Context(), q))
			for _, e := range page.Events {
				got = append(got, fmt.Sprint(e.Revision, e.Action, e.Operator, e.Expires))
			}
			q.Cursor = page.Next
		}
		if !slices.Equal(got, m.history[id]) {
			m.t.Fatalf("user %d has the history\n%q, want\n%q", id, got, m.history[id])
		}
	}
}

// A sweep takes the entries that a stalled refresh was going to renew, so that must not commit.
func TestATermThatEndsDuringItsRenewal(t *testing.T) {
	s, _ := alone(t, sqlx.SQLite)
	ctx, list, sweeper := t.Context(), s.create(blocklist.Settings{}), s.list()
	must(users(list, blocklist.ImportOptions{}, numbers(0, 200)).Commit(ctx))
	s.clock.pass(24*time.Hour - time.Second)
	slow := users(list, blocklist.ImportOptions{Progress: func(int, int) {
		s.clock.pass(2 * time.Minute)
		wantSound(t, sweeper, 0)
	}}, numbers(10, 200))
	wantError(t, errorOf(slow.Commit(ctx)), blocklist.ErrTryAgain)
	want(t, "added by the next try", must(users(list, blocklist.ImportOptions{}, numbers(10, 200)).Commit(ctx)).Added, 190)
	wantSound(t, list, 190)
}

func TestAMissingNoteIsDamage(t *testing.T) {
	s, _ := alone(t, sqlx.SQLite)
	list := s.create(blocklist.Settings{})
	must(feed(list, 0, 200).Commit(t.Context()))
	must(s.database.Open().ExecContext(t.Context(), "DELETE FROM rd_block_notes"))
	wantError(t, errorOf(list.Verify(t.Context())), blocklist.ErrDamaged)
	want(t, "blocked", blocked(t, list, address(1)), true)
}
