package bouncer

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

// firewall keeps each ban until it is told to lift it.
type firewall struct {
	*site
	model
}

func (s *site) firewall(h *Handler) *firewall {
	f := &firewall{s, model{bans: map[netip.Prefix]time.Time{}, keepsFirstTerm: true}}
	f.apply(s.poll(h, "startup=true", firewallAgent), s.now())
	return f
}

func (f *firewall) held() (values []string) {
	for prefix := range f.bans {
		values = append(values, prefix.String())
	}
	slices.Sort(values)
	return values
}

func (f *firewall) ask(h *Handler) []string {
	f.apply(f.poll(h, "", firewallAgent), f.now())
	return f.held()
}

func (f *firewall) await(what string, h *Handler, want ...string) {
	f.Helper()
	redistest.Eventually(f.T, what, func() bool { return slices.Equal(f.ask(h), want) })
}

func (s *site) stopRedis() {
	s.client.Save(s.Context())
	s.redis.Kill()
}

// restartRedis returns once the client has found it again.
func (s *site) restartRedis() {
	s.redis.Restart()
	redistest.Eventually(s.T, "Redis to answer", func() bool { return s.client.Ping(s.Context()).Err() == nil })
}

func TestABouncerStartsFromAMirrorThatIsOutOfDate(t *testing.T) {
	s, dir := newSite(t, blocklist.Redis), t.TempDir()
	s.ban("192.0.2.1", blocklist.Change{})
	s.ban("198.51.100.0/24", blocklist.Change{})
	must(s.list.Allow(t.Context(), blocklist.Change{Kind: blocklist.IP, Value: "198.51.100.0/25"}))
	s.gate(dir).db.Close()
	s.lift("192.0.2.1")
	s.ban("192.0.2.2", blocklist.Change{})
	other := s.server()
	s.firewall(other)

	s.stopRedis()
	h := s.gate(dir)
	f := s.firewall(h)
	s.want("during the outage", f.held(), "[192.0.2.1/32 198.51.100.128/25]")
	s.want("bans of no known source", len(s.poll(h, "startup=true&origins=manual", "").New), 2)
	s.restartRedis()
	f.await("another server to put it right", other, "192.0.2.2/32", "198.51.100.128/25")
}

func TestAServerThatIsOutOfDateLiftsNothing(t *testing.T) {
	for name, fail := range map[string]func(*site){
		"Redis is down":    (*site).stopRedis,
		"the list is lost": func(s *site) { s.client.FlushAll(s.Context()) },
	} {
		t.Run(name, func(t *testing.T) {
			s, dir := newSite(t, blocklist.Redis), t.TempDir()
			s.ban("192.0.2.1", blocklist.Change{For: time.Minute})
			stale := s.gate(dir)
			f := s.firewall(stale)
			stale.db.Close()
			s.ban("192.0.2.1", blocklist.Change{})
			f.ask(s.server())
			s.pass(time.Hour)
			fail(s)
			s.want("the bans", f.ask(s.gate(dir)), "[192.0.2.1/32]")
		})
	}
}

func TestAServerThatIsOutOfDateShortensNothing(t *testing.T) {
	s, dir := newSite(t, blocklist.Redis), t.TempDir()
	s.ban("192.0.2.1", blocklist.Change{For: time.Minute})
	s.ban("192.0.2.2", blocklist.Change{For: time.Minute})
	s.gate(dir).db.Close()
	s.ban("192.0.2.1", blocklist.Change{For: 2 * time.Hour})
	other, m := s.server(), model{bans: map[netip.Prefix]time.Time{}}
	blocks := func(addr string) bool { return m.blocks(netip.MustParseAddr(addr), s.now()) }
	m.apply(s.poll(other, "startup=true", ""), s.now())

	s.stopRedis()
	m.apply(s.poll(s.gate(dir), "", ""), s.now())
	s.pass(time.Hour)
	s.want("the ban that was extended", blocks("192.0.2.1"), true)
	s.restartRedis()
	m.apply(s.poll(other, "", ""), s.now())
	s.want("the one that was not, after the outage", blocks("192.0.2.2"), false)
}

func TestChangesInSQLReachBouncersWhileRedisIsDown(t *testing.T) {
	s := newSite(t, blocklist.SQL)
	s.ban("192.0.2.1", blocklist.Change{})
	h, other := s.gate(""), s.server()
	f := s.firewall(h)
	s.stopRedis()
	s.lift("192.0.2.1")
	s.ban("192.0.2.2", blocklist.Change{})
	s.want("a poll", f.ask(h), "[192.0.2.2/32]")
	s.want("a startup", s.poll(h, "startup=true", "").New, "[{Ip 192.0.2.2 576h0m0s manual}]")

	// The ledger in Redis has seen neither of these change.
	s.lift("192.0.2.2")
	s.ban("192.0.2.1", blocklist.Change{})
	s.restartRedis()
	f.await("another server to put it right", other, "192.0.2.1/32")
}

func TestBouncersGetTheBansOfALostListAndOfTheNext(t *testing.T) {
	s := newSite(t, blocklist.Redis)
	s.ban("192.0.2.1", blocklist.Change{})
	s.ban("192.0.2.2", blocklist.Change{})
	must(s.list.Allow(t.Context(), blocklist.Change{Kind: blocklist.IP, Value: "192.0.2.3"}))
	h := s.gate("")
	f := s.firewall(h)
	s.client.FlushAll(t.Context())
	s.create(blocklist.Redis)
	s.ban("192.0.2.3", blocklist.Change{})
	must(s.list.Allow(t.Context(), blocklist.Change{Kind: blocklist.IP, Value: "192.0.2.2"}))
	f.await("what the gate enforces", h, "192.0.2.1/32", "192.0.2.3/32")
	s.want("a ban that has not changed", s.poll(h, "startup=true&ip=192.0.2.1", "").New, "[{Ip 192.0.2.1 576h0m0s manual}]")
	must(s.list.Sync(t.Context()))
	f.await("the new list alone", h, "192.0.2.3/32")
}

func TestLiftingsOutliveRedisAndEveryServer(t *testing.T) {
	s, dir := newSite(t, blocklist.Redis), t.TempDir()
	s.ban("192.0.2.1", blocklist.Change{})
	s.ban("192.0.2.2", blocklist.Change{})
	h := s.gate(dir)
	f := s.firewall(h)
	h.db.Close()
	s.client.FlushAll(t.Context())
	s.create(blocklist.Redis)
	s.ban("192.0.2.2", blocklist.Change{})
	must(s.list.Sync(t.Context()))
	s.want("the bans", f.ask(s.gate(dir)), "[192.0.2.2/32]")
}
