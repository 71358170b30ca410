package bouncer

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/redoubt/redoubt/blocklist"
)

// model is a bouncer, with one of the ways in which real ones keep their bans.
type model struct {
	agent, origins string
	// addsFirst is as HAProxy's bouncer. merges keeps addresses and not values, as a set of
	// intervals does. keepsFirstTerm is as the firewall bouncer with nftables.
	addsFirst, merges, keepsFirstTerm bool
	// every is about how many rounds pass between its polls.
	every int
	bans  map[netip.Prefix]time.Time
}

var universe = func() (addresses []string) {
	for i := range 16 {
		addresses = append(addresses, fmt.Sprint("11.200.0.", i), fmt.Sprintf("2a00::%x", i))
	}
	return addresses
}()

func (m *model) keys(d decision) (keys []netip.Prefix) {
	prefix, err := netip.ParsePrefix(d.Value)
	if d.Scope == "Ip" {
		addr := netip.MustParseAddr(d.Value)
		prefix, err = addr.Prefix(addr.BitLen())
	}
	if !m.merges {
		return []netip.Prefix{must(prefix, err)}
	}
	for addr := prefix.Addr(); prefix.Contains(addr); addr = addr.Next() {
		keys = append(keys, netip.PrefixFrom(addr, addr.BitLen()))
	}
	return keys
}

func (m *model) apply(c changes, now time.Time) {
	add := func() {
		for _, d := range c.New {
			for _, key := range m.keys(d) {
				if !m.keepsFirstTerm || !m.bans[key].After(now) {
					m.bans[key] = now.Add(must(time.ParseDuration(d.Duration)))
				}
			}
		}
	}
	if m.addsFirst {
		add()
	}
	for _, d := range c.Deleted {
		for _, key := range m.keys(d) {
			delete(m.bans, key)
		}
	}
	if !m.addsFirst {
		add()
	}
}

func (m *model) blocks(addr netip.Addr, now time.Time) bool {
	for prefix, until := range m.bans {
		if prefix.Contains(addr) && until.After(now) {
			return true
		}
	}
	return false
}

func randomValue(random *rand.Rand) string {
	family, a, b := random.IntN(2), random.IntN(16), random.IntN(16)
	switch random.IntN(5) {
	case 0:
		return universe[2*min(a, b)+family] + "-" + universe[2*max(a, b)+family]
	case 1:
		return fmt.Sprint(universe[2*a+family], "/", 28+96*family+b%4)
	}
	return universe[2*(a%6)+family]
}

func (s *site) changeAtRandom(random *rand.Rand) {
	terms := []time.Duration{0, 0, 5 * time.Second, time.Minute, time.Hour, 40 * 24 * time.Hour}
	change := blocklist.Change{
		Kind: blocklist.IP, Value: randomValue(random), Source: fmt.Sprint("s", random.IntN(3)),
		Reason: fmt.Sprint(random.IntN(2)), For: terms[random.IntN(len(terms))],
	}
	switch n := random.IntN(40); {
	case n < 14:
		must(s.list.Ban(s.Context(), change))
	case n < 17:
		change.For = terms[2+random.IntN(3)]
		must(s.list.Allow(s.Context(), change))
	case n < 18:
		s.replaceFeed(random.IntN(2)*110, randomValue(random), randomValue(random))
	case n < 30:
		if entries := must(s.list.Entries(s.Context(), blocklist.Query{Filter: blocklist.Filter{Source: change.Source}})).Entries; len(entries) > 0 {
			must(s.list.Remove(s.Context(), blocklist.Change{Kind: blocklist.IP, Value: entries[random.IntN(len(entries))].Value, Source: change.Source}))
		}
	}
}

func TestBouncersAgreeWithTheList(t *testing.T) {
	for authority, rounds := range map[blocklist.Authority]int{blocklist.Redis: 140, blocklist.SQL: 20} {
		t.Run(string(authority), func(t *testing.T) {
			s, random := newSite(t, authority), rand.New(rand.NewPCG(1, uint64(rounds)))
			servers := []*Handler{s.server(), s.server()}
			models := []*model{
				{agent: "alike", every: 1}, {agent: "alike", every: 25, addsFirst: true},
				{agent: firewallAgent, every: 2, merges: true, keepsFirstTerm: true}, {agent: "picky", origins: "s1", every: 3},
			}
			veteran := servers[0] // A server that is new cannot tell a lost cursor from none.
			start := func(m *model) {
				m.bans = map[netip.Prefix]time.Time{}
				m.apply(s.poll(veteran, "startup=true&origins="+m.origins, m.agent), s.now())
			}
			for _, m := range models {
				start(m)
			}
			for round := range rounds {
				s.changeAtRandom(random)
				s.pass(time.Duration(1+random.IntN(20)) * time.Second)
				// All poll before a long pause, since a lifting is kept for only a week.
				pause := round%20 == 19
				switch random.IntN(30) {
				case 0:
					servers[random.IntN(2)] = s.server()
				case 1:
					s.poll(servers[0], "", "alike") // The reply is lost.
					s.poll(servers[1], "", firewallAgent)
				case 2, 3:
					s.client.Del(t.Context(), "rd:block:{default}:bouncers")
					fallthrough
				case 4:
					start(models[random.IntN(len(models))])
				}
				decisions := must(s.list.Check(t.Context(), blocklist.IP, universe...))
				for _, m := range models {
					if random.IntN(m.every) > 0 && !pause {
						continue
					}
					m.apply(s.poll(servers[random.IntN(2)], "origins="+m.origins, m.agent), s.now())
					for _, d := range decisions {
						picked := slices.ContainsFunc(d.Entries, func(e blocklist.Entry) bool { return m.origins == "" || e.Source == m.origins })
						if got := m.blocks(netip.MustParseAddr(d.Value), s.now()); got != (d.Blocked && picked) {
							t.Fatalf("in round %d, %+v blocks %s: %v; the list has %+v", round, m, d.Value, got, d.Entries)
						}
					}
				}
				if pause {
					s.pass(5 * 24 * time.Hour)
				}
			}
		})
	}
}
