package feeds

import (
	"context"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

var bothAuthorities = []sqlx.Dialect{"", sqlx.SQLite}

func TestOnceInEachPeriodUntilItEnds(t *testing.T) {
	forDialects(t, []sqlx.Dialect{"", sqlx.SQLite, sqlx.MySQL, sqlx.Postgres}, func(s *site) {
		s.answer(file(addresses(0, 20)))
		want(s, "added at once", must(s.subscribe()).Report.Added, 20)
		s.after(59 * time.Minute)
		want(s, "within the period", s.asked(), "get")
		s.after(time.Minute)
		want(s, "after it", s.asked(), "if")
		want(s, "the source's age", must(s.list.Sources(s.Context()))[0].Updated, s.now())

		s.answer(file(addresses(5, 30)))
		s.after(time.Hour)
		want(s, "after a change", s.asked(), "if")
		want(s, "bans", [2]int{s.bans(), s.subscriptions()[0].Bans}, [2]int{25, 25})

		want(s, "unsubscribing", s.servers[1].Unsubscribe(s.Context(), "bans", "feed"), nil)
		s.after(time.Hour)
		want(s, "requests", s.asked(), "")
		want(s, "the bans that stay", s.bans(), 25)
		wantError(s, s.servers[0].Unsubscribe(s.Context(), "bans", "feed"), fault.ErrNotFound, "no subscription")

		must(s.subscribe())
		db, settings := s.servers[0].Lists, must(s.list.Info(s.Context())).Settings
		want(s, "dropping", db.Drop(s.Context(), "bans"), nil)
		must(db.Create(s.Context(), "bans", settings))
		want(s, "subscriptions of a new list", len(s.subscriptions()), 0)
	})
}

func TestSubscriptionsInSQLOutliveRedis(t *testing.T) {
	s := start(t, sqlx.SQLite)
	s.answer(file(addresses(0, 20)))
	must(s.subscribe())
	must(s.redis.Client().FlushAll(t.Context()).Result())
	s.answer(file(addresses(0, 21)))
	s.after(time.Hour)
	want(t, "bans after a flush", s.bans(), 21)
}

func TestNotModifiedHidesNoChangeToTheSource(t *testing.T) {
	s := start(t, "")
	s.answer(file(addresses(0, 20)))
	must(s.subscribe())
	first := blocklist.Change{Kind: blocklist.IP, Value: "11.0.100.100", Source: "feed"}
	for name, meddle := range map[string]func(){
		"a removal": func() { must(s.list.Remove(t.Context(), first)) },
		"a stray ban": func() {
			must(s.list.Ban(t.Context(), blocklist.Change{Kind: blocklist.IP, Value: "12.0.0.1", Source: "feed"}))
		},
		"a short term": func() { brief := first; brief.For = 90 * time.Minute; must(s.list.Ban(t.Context(), brief)) },
	} {
		meddle()
		s.asked()
		s.after(time.Hour)
		s.after(time.Hour)
		want(t, "requests after "+name, s.asked(), "get if")
		want(t, "bans after "+name, s.bans(), 20)
	}
	for _, server := range s.servers {
		server.Proxies = []netip.Prefix{netip.MustParsePrefix("11.0.100.100/31")}
	}
	s.after(time.Hour)
	want(t, "bans once two are proxies", s.bans(), 18)
}

func TestNotModifiedRenewsTerms(t *testing.T) {
	forDialects(t, bothAuthorities, func(s *site) {
		s.answer(file(addresses(0, 150)))
		must(s.subscribe(func(r *Subscribing) { r.For, r.Reason = "90m", "scanning" }))
		s.after(time.Hour)
		s.after(time.Hour)
		want(s, "requests", s.asked(), "get if if")
		entries := must(s.list.Entries(s.Context(), blocklist.Query{Limit: 1000})).Entries
		want(s, "bans", len(entries), 150)
		for _, e := range entries {
			want(s, "the expiry", e.Expires, s.now().Add(90*time.Minute))
			want(s, "the reason", e.Reason, "scanning")
		}

		// A term that the feed gives is not the subscription's to renew.
		s.answer(file("kind,value,expires\nip,12.0.0.1,2026-04-01T15:20:00Z\n"))
		must(s.servers[0].Refresh(s.Context(), "bans", "feed", true))
		s.after(time.Hour)
		s.elapsed.Add(int64(45 * time.Minute))
		want(s, "bans after the feed's term", s.bans(), 0)
	})
}

func TestFailuresAreRetriedEverMoreSlowly(t *testing.T) {
	s := start(t, "")
	s.answer(http.NotFound)
	wantError(t, errorOf(s.subscribe(func(r *Subscribing) { r.Every = "3m" })), fault.ErrInvalid, "subscribed all the same")
	for _, pause := range []time.Duration{30 * time.Second, time.Minute, 2 * time.Minute, 3 * time.Minute, 3 * time.Minute} {
		s.asked()
		s.after(pause - time.Second)
		want(t, "early requests", s.asked(), "")
		s.after(time.Second)
		want(t, "retries", s.asked(), "get")
	}
	s.answer(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "600")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	s.after(3 * time.Minute)
	want(t, "the next try", s.subscriptions()[0].Due, s.now().Add(10*time.Minute))
	want(t, "failures", s.subscriptions()[0].Failures, 7)

	s.answer(file(addresses(0, 20)))
	s.after(10 * time.Minute)
	standing := s.subscriptions()[0]
	want(t, "the end of it", standing.Failures == 0 && standing.Error == "" && standing.Succeeded.Equal(s.now()) && !standing.Overdue, true)
}

// hang has the first server begin a fetch of 30 addresses, and returns what lets it go on to its end.
func (s *site) hang(ctx context.Context) (resume func()) {
	asked, resumed := make(chan struct{}), make(chan struct{})
	s.answer(func(w http.ResponseWriter, r *http.Request) {
		close(asked)
		<-resumed
		file(addresses(0, 30))(w, r)
	})
	s.elapsed.Add(int64(time.Hour))
	var looking sync.WaitGroup
	looking.Go(func() { look(ctx, s.servers[0]) })
	<-asked
	s.answer(file(addresses(0, 25)))
	s.asked()
	return func() { close(resumed); looking.Wait() }
}

func TestALateDownloadChangesNothing(t *testing.T) {
	forDialects(t, bothAuthorities, func(s *site) {
		ctx, other := s.Context(), s.servers[1]
		for _, c := range []struct {
			name      string
			meanwhile func()
			bans      int
		}{
			{"another server took over", func() {
				look(ctx, other)
				want(s, "requests while the lease lasts", s.asked(), "")
				s.elapsed.Add(int64(leaseTerm))
				look(ctx, other)
			}, 25},
			{"the URL changed", func() { must(s.subscribe(func(r *Subscribing) { r.URL, r.NewURL = s.url+"?v=2", true })) }, 25},
			{"it was unsubscribed", func() { want(s, "unsubscribing", other.Unsubscribe(ctx, "bans", "feed"), nil) }, 20},
			{"the source was removed", func() { must(s.list.RemoveSource(ctx, blocklist.SourceRemoval{Source: "feed"})) }, 0},
		} {
			s.answer(file(addresses(0, 20)))
			must(s.subscribe(func(r *Subscribing) { r.NewURL = true }))
			resume := s.hang(ctx)
			c.meanwhile()
			before := s.subscriptions()
			resume()
			want(s, "bans after "+c.name, s.bans(), c.bans)
			for i, now := range s.subscriptions() {
				want(s, "the subscription after "+c.name, now, before[i])
			}
		}
	})
}

func TestAServerThatStopsLeavesItsFetchToAnother(t *testing.T) {
	s := start(t, "")
	s.answer(file(addresses(0, 20)))
	must(s.subscribe())
	ctx, stop := context.WithCancel(t.Context())
	resume := s.hang(ctx)
	stop()
	resume()
	want(t, "failures", s.subscriptions()[0].Failures, 0)

	ctx, stop = context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { s.servers[1].Run(ctx) })
	redistest.Eventually(t, "the other server's fetch", func() bool { return s.bans() == 25 })
}

func TestTheLongestOverdueGoesFirst(t *testing.T) {
	s := start(t, "")
	s.answer(file(addresses(0, 20)))
	must(s.subscribe(func(r *Subscribing) { r.Source, r.Every = "a", "59m" }))
	must(s.subscribe(func(r *Subscribing) { r.Source, r.Every = "z", "1m" }))
	s.elapsed.Add(int64(time.Hour))
	looked := make(chan struct{})
	s.answer(func(w http.ResponseWriter, r *http.Request) { <-looked; http.NotFound(w, r) })
	var fetches errgroup.Group
	fetches.SetLimit(1)
	s.servers[0].startDue(t.Context(), &fetches)
	close(looked)
	want(t, "the fetch", fetches.Wait(), nil)
	all := s.subscriptions()
	want(t, "failures", [2]int{all[0].Failures, all[1].Failures}, [2]int{0, 1})
}

func TestAFetchKeepsToTheServersMemory(t *testing.T) {
	s := start(t, "")
	s.answer(file(addresses(0, 20)))
	must(s.subscribe())
	memory := budget.New(32<<10, 1)
	s.servers[0].Memory, s.servers[1].Memory = memory, memory
	s.answer(file(addresses(0, 1000)))
	s.after(time.Hour)
	want(t, "refused", strings.Contains(s.subscriptions()[0].Error, "--request-memory"), true)
	want(t, "bans and memory", [2]int64{int64(s.bans()), memory.Held()}, [2]int64{20, 0})
}

func TestASourceHasOneSubscription(t *testing.T) {
	s := start(t, "")
	elsewhere := func(r *Subscribing) { r.URL += "?v=2" }
	s.answer(http.NotFound)
	wantError(t, errorOf(s.subscribe(elsewhere)), fault.ErrInvalid, "404")
	s.answer(file("id,email\n7,a@shop.example\n8,b@shop.example\n"))
	emails := func(r *Subscribing) { r.Kind, r.Column = "user", "email" }

	want(t, "added in a dry run", must(s.subscribe(emails, func(r *Subscribing) { r.DryRun = true })).Report.Added, 2)
	want(t, "bans after it", s.bans(), 0)
	must(s.subscribe(emails)) // A URL that never worked is only corrected.
	want(t, "blocked", must(s.list.Blocked(t.Context(), blocklist.Visitor{User: "b@shop.example"})), true)
	wantError(t, errorOf(s.subscribe(emails, elsewhere)), fault.ErrConflict, "--new-url")
	must(s.subscribe(emails, func(r *Subscribing) { r.Every = "5m" }))

	for words, change := range map[string]func(*Subscribing){
		"--every":      func(r *Subscribing) { r.Every = "59s" },
		"--for":        func(r *Subscribing) { r.For = "1h" },
		"--kind":       func(r *Subscribing) { r.Kind = "country" },
		"--source":     func(r *Subscribing) { r.Source = "manual" },
		"of its own":   func(r *Subscribing) { r.Source = "import" },
		"the reason":   func(r *Subscribing) { r.Reason = "\x00" },
		"https:// URL": func(r *Subscribing) { r.URL = "file:///feed.txt" },
		"--max-size":   func(r *Subscribing) { r.MaxSize = "big" },
	} {
		wantError(t, errorOf(s.subscribe(change)), fault.ErrInvalid, words)
	}
	all := s.subscriptions()
	want(t, "what is left", len(all) == 1 && all[0].Every == "5m" && all[0].URL == s.url && all[0].Error == "", true)
}
