package bouncer

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/api/blocklistapi"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

func TestLookUps(t *testing.T) {
	s := newSite(t, blocklist.Redis)
	h := s.server()
	s.ban("192.0.2.1", blocklist.Change{For: time.Hour, Source: "jail", Reason: `SSH "root"`})
	s.ban("192.0.2.1", blocklist.Change{For: time.Minute})
	s.ban("198.51.100.0/24", blocklist.Change{})
	must(s.list.Allow(t.Context(), blocklist.Change{Kind: blocklist.IP, Value: "198.51.100.0/25"}))
	must(s.list.Ban(t.Context(), blocklist.Change{Kind: blocklist.User, Value: "al\"ice"}))
	const (
		long, short = `{Ip 192.0.2.1 1h0m0s jail: SSH "root"}`, "{Ip 192.0.2.1 1m0s manual}"
		half, user  = "{Range 198.51.100.128/25 576h0m0s manual}", `{user al"ice 576h0m0s manual}`
	)
	for query, want := range map[string]string{
		"ip=192.0.2.1": long, "ip=::ffff:192.0.2.1&type=ban&dedup=false": long, "scope=ip&value=192.0.2.1": long, "scenarios_containing=x,ssh": long,
		"ip=192.0.2.1&origins=manual": short, "scopes=Ip&scenarios_not_containing=SSH": short, "range=192.0.0.0/16&contains=false&origins=redoubt": long,
		"ip=198.51.100.200": half, "range=198.51.100.192/26": half, "scope=range&limit=1": half, "scope=user&value=al%22ice": user,
		"ip=192.0.2.2": "", "ip=198.51.100.1": "", "ip=192.0.2.1&type=captcha": "", "range=192.0.2.0/24": "", "scope=country": "", "offset=3": "",
	} {
		var got []decision
		body := s.get(h, "/v1/decisions?"+query, "").Body
		if want == "" {
			s.want(query, body, "null")
			continue
		}
		s.want(query, json.Unmarshal(body.Bytes(), &got), nil)
		s.want(query, got, "["+want+"]")
	}
	for _, query := range []string{"ip=nonsense", "ip=", "value=", "contains=perhaps", "limit=-1", "ip=%zz"} {
		w := s.get(h, "/v1/decisions?"+query, "")
		s.want(query, w.Code == http.StatusBadRequest && strings.HasPrefix(w.Body.String(), `{"message":`), true)
	}
	s.want("the default scopes", len(s.poll(h, "startup=true", "").New), 2)
	s.want("users", s.poll(h, "startup=true&scopes=user", "").New, "["+user+"]")
}

func TestPollsStaySmall(t *testing.T) {
	s := newSite(t, blocklist.Redis)
	h := s.server()
	polls := func(n int) (counts []int) {
		for range n {
			s.pass(30 * time.Second)
			counts = append(counts, s.count(h, ""))
		}
		return counts
	}
	s.replaceFeed(300)
	s.want("the startup", s.count(h, "startup=true"), 300)
	s.want("a quiet poll", s.get(h, "/v1/decisions/stream", "").Body, `{"new":[],"deleted":[]}`)
	s.ban("192.0.2.1", blocklist.Change{})
	s.want("a ban", polls(7), "[1 1 1 1 1 1 0]")
	s.replaceFeed(2400)
	s.want("an import, for a bouncer that is alone, and the first routine replay", polls(7), "[2100 2100 2401 2401 0 0 0]")

	s.want("a second startup", s.count(h, "startup=true"), 2401)
	s.want("the polls that follow it, and the second", polls(12), "[2101 2101 2101 0 0 2401 2401 0 0 0 0 0]")
	s.replaceFeed(0)
	s.want("a removal, for two, and the third", polls(7), "[2400 2400 2401 0 0 0 0]")
	s.ban("192.0.2.2", blocklist.Change{})
	s.want("the newest changes", polls(8)[7], 1)
	s.pass(7 * time.Second)
	s.want("a poll off the beat", s.count(h, ""), 2402)

	s.pass(9 * 24 * time.Hour)
	s.want("a startup once the liftings are old", s.count(h, "startup=true"), 2)
}

func TestALostCursorAndARestartHideNothingFromAnotherBouncer(t *testing.T) {
	s := newSite(t, blocklist.Redis)
	h := s.server()
	s.poll(h, "startup=true", "")
	s.poll(h, "startup=true", "")
	s.replaceFeed(few + 1)
	s.want("the cursors that are lost", s.client.Del(t.Context(), "rd:block:{default}:bouncers").Val(), 1)
	s.poll(h, "startup=true", "")
	s.want("the other's poll, where the cursor was known", s.count(h, ""), few+1)

	s.client.Del(t.Context(), "rd:block:{default}:bouncers")
	h = s.server()
	s.poll(h, "startup=true", "")
	most := 0
	for range 5 {
		s.pass(time.Minute)
		most = max(most, s.count(h, ""))
	}
	s.want("the other's polls in five minutes, where it was not", most, few+1)
}

func TestAComparisonIsWithinTheMemoryBudget(t *testing.T) {
	s := newSite(t, blocklist.Redis)
	s.replaceFeed(20_000)
	for i, want := range []error{fault.ErrTooLarge, nil} {
		limit := int64(400<<10) << (4 * i)
		memory := budget.New(limit, 1)
		ctx, request := memory.Open(t.Context())
		request.Close() // The comparison outlives a bouncer that gives up.
		if _, err := s.server().ledgers.Ledger(ctx, blocklist.DefaultList); !errors.Is(err, want) || memory.Held() != 0 {
			t.Errorf("within %d bytes: got %v, and %d still held; want %v", limit, err, memory.Held(), want)
		}
	}
}

func TestADamagedLedgerIsMadeAgain(t *testing.T) {
	s := newSite(t, blocklist.Redis)
	h := s.server()
	s.ban("192.0.2.1", blocklist.Change{})
	s.poll(h, "startup=true", "")
	for _, key := range s.client.Keys(t.Context(), "*:ledger:*").Val() {
		s.client.Set(t.Context(), key, "damaged", 0)
	}
	must(s.list.Remove(t.Context(), blocklist.Change{Kind: blocklist.IP, Value: "192.0.2.1"}))
	s.ban("192.0.2.2", blocklist.Change{})
	s.want("from a server that never saw the page", s.poll(s.server(), "", "").New, "[{Ip 192.0.2.2 576h0m0s manual}]")
	s.want("from one that did", s.poll(h, "", "").Deleted, "[{Ip 192.0.2.1 0s manual}]")
}

func TestBansInSQLReachBouncersWhileRedisIsFull(t *testing.T) {
	s := newSite(t, blocklist.SQL)
	s.ban("192.0.2.1", blocklist.Change{})
	running := s.server()
	s.poll(running, "startup=true", "")
	s.client.ConfigSet(t.Context(), "maxmemory", "1")
	s.ban("198.51.100.0/24", blocklist.Change{})
	db := s.open()
	mirrors := must(blocklistapi.LoadMirrors(t.Context(), db, blocklist.MirrorOptions{}))
	redistest.Eventually(t, "the mirror to follow SQL", func() bool { return mirrors.Of(blocklist.DefaultList).Status().FollowingSQL })
	h := New(db, mirrors, s.options.Logger)
	s.want("a look-up", strings.Contains(s.get(h, "/v1/decisions?ip=198.51.100.7", "").Body.String(), "198.51.100."), true)
	s.want("a poll", s.poll(h, "", "").New, "[{Range 198.51.100.0/24 576h0m0s manual}]")
	s.replaceFeed(110)
	s.want("after an import", s.count(h, ""), 111)

	s.client.ConfigSet(t.Context(), "maxmemory", "0")
	must(s.list.Remove(t.Context(), blocklist.Change{Kind: blocklist.IP, Value: "192.0.2.1"}))
	s.want("once there is room", s.poll(running, "", "").Deleted, "[{Ip 192.0.2.1 0s manual}]")
}

func TestARenewalByAnImportIsSent(t *testing.T) {
	for _, authority := range []blocklist.Authority{blocklist.Redis, blocklist.SQL} {
		t.Run(string(authority), func(t *testing.T) {
			s := newSite(t, authority)
			h := s.server()
			for _, query := range []string{"startup=true", ""} {
				s.replaceFeedFor(time.Hour, 110)
				sent := s.poll(h, query, "").New
				s.want(query, len(sent) == 110 && sent[0].Duration == "1h0m0s", true)
				s.pass(time.Minute)
			}
		})
	}
}

func TestALostListIsNeverEmpty(t *testing.T) {
	s := newSite(t, blocklist.Redis)
	s.ban("192.0.2.1", blocklist.Change{})
	s.ban("192.0.2.2", blocklist.Change{})
	dir := t.TempDir()
	running, stopped := s.server(), s.gate(dir)
	s.poll(running, "startup=true", "")
	stopped.db.Close()
	refuses := func(what string, h *Handler) {
		t.Helper()
		for _, target := range []string{"/v1/decisions/stream?startup=true", "/v1/decisions/stream", "/v1/decisions"} {
			s.want(what+", "+target, s.get(h, target, "").Code >= http.StatusInternalServerError, true)
		}
	}

	s.client.Del(t.Context(), "rd:block:{default}:list")
	refuses("with only the ledger left", s.server())
	s.client.FlushAll(t.Context())
	restarted := s.gate(dir)
	refuses("a running server", running)
	s.want("a restarted server that has a mirror", s.count(restarted, "startup=true"), 2)
	s.create(blocklist.Redis)
	s.ban("192.0.2.2", blocklist.Change{})
	refuses("with another list in its place", running)
	s.want("a look-up", strings.Contains(s.get(restarted, "/v1/decisions?ip=192.0.2.1", "").Body.String(), `"1m0s"`), true)

	must(s.list.Sync(t.Context()))
	s.want("after a sync", s.poll(running, "", ""), "{[{Ip 192.0.2.2 576h0m0s manual}] [{Ip 192.0.2.1 0s manual}]}")
	redistest.Eventually(t, "the mirror to accept the list", func() bool { return len(s.poll(restarted, "startup=true", "").New) == 1 })
	restarted.db.Close()

	s.want("the drop", s.db.ForceDrop(t.Context(), blocklist.DefaultList), nil)
	s.want("its ledger", s.client.Keys(t.Context(), "*:ledger*").Val(), "[]")
	s.want("after a drop", len(s.poll(running, "", "").Deleted), 2)
	s.redis.Kill()
	refuses("while Redis is down", running)
}
