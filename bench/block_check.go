package main

import (
	"bytes"
	"math/rand/v2"
	"net/netip"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/redoubt/redoubt/blocklist"
)

// probes is addresses to check, packed so that they crowd little out of the cache.
type probes struct {
	addresses [][4]byte
	blocked   int
	// denied adds up the hits that timed checks have counted.
	denied int64
}

func newProbes(f *feed, address func(*rand.Rand) netip.Addr) *probes {
	r := rand.New(rand.NewPCG(0, 1))
	p := &probes{addresses: make([][4]byte, 1_000_000)}
	for i := range p.addresses {
		addr := address(r)
		p.addresses[i] = addr.As4()
		if f.blocks(addr) {
			p.blocked++
		}
	}
	return p
}

// timeChecks returns the mean nanoseconds of a check, so that pauses count too. With counted
// set, it checks as the gate does.
func (s *session) timeChecks(m *blocklist.Mirror, p *probes, counted bool) float64 {
	checks, began := 0, time.Now()
	for ; time.Since(began) < 500*time.Millisecond; checks += len(p.addresses) {
		blocked := 0
		for _, bits := range p.addresses {
			addr := netip.AddrFrom4(bits)
			if counted && m.Enforce(s.ctx, blocklist.Visitor{IP: addr}) || !counted && m.Blocked(s.ctx, blocklist.Visitor{IP: addr}) {
				blocked++
			}
		}
		if blocked != p.blocked {
			s.Fatalf("bench: the mirror blocked %d addresses, not %d", blocked, p.blocked)
		}
		if counted {
			p.denied += int64(blocked)
		}
	}
	return float64(time.Since(began)) / float64(checks)
}

// timeDirectChecks returns the median nanoseconds of a SISMEMBER and of a direct check. They
// take short turns, since a round trip's time drifts with where the two processes run.
func (s *session) timeDirectChecks(list *blocklist.List, set string, f *feed, p *probes) (member, direct float64) {
	const turns, perTurn = 50, 100
	var members, directs []float64
	for addresses := range slices.Chunk(p.addresses[:turns*perTurn], perTurn) {
		var texts [perTurn]string
		var found, blocked [perTurn]bool
		var err error
		for i, bits := range addresses {
			texts[i] = netip.AddrFrom4(bits).String()
		}
		members = append(members, float64(median(perTurn, func(i int) {
			found[i], err = s.monitor.SIsMember(s.ctx, set, texts[i]).Result()
			s.check(err)
		})))
		directs = append(directs, float64(median(perTurn, func(i int) {
			blocked[i], err = list.Blocked(s.ctx, blocklist.Visitor{IP: netip.AddrFrom4(addresses[i])})
			s.check(err)
		})))
		for i, bits := range addresses {
			if addr := netip.AddrFrom4(bits); found[i] != f.listed[addr] || blocked[i] != f.blocks(addr) {
				s.Fatalf("bench: of %v, SISMEMBER says %v and a direct check %v", addr, found[i], blocked[i])
			}
		}
	}
	return middle(members), middle(directs)
}

// timeRandomReads returns the nanoseconds of a read at random among so many bytes. Each must wait for
// the last, so this is what one cache miss costs on this machine.
func timeRandomReads(size int) float64 {
	const reads = 1_000_000
	memory, r, last := bytes.Repeat([]byte{1}, size), rand.New(rand.NewPCG(0, 1)), byte(0)
	took := timed(func() {
		for range reads {
			last = memory[r.IntN(size-1)+int(last)]
		}
	})
	return float64(took) / reads
}

// keepChanging bans and lifts addresses and ranges in turn. Those that it picks are
// all over the feed, and covered by it, so that no answer changes.
func (s *session) keepChanging(list *blocklist.List, f *feed) (stop func() int) {
	return repeat(2*time.Millisecond, func(i int) {
		change := changeOf(f.addresses[i/4%len(f.addresses)].String())
		if i%4 >= 2 {
			change.Value = f.ranges[i/4%len(f.ranges)].String()
		}
		change.Source = "stream"
		if i%2 == 0 {
			s.published(list.Ban(s.ctx, change))
		} else {
			s.lift(list, change)
		}
	})
}

func checkMirror(s *session) {
	f := s.newFeed(1, publicIPv4)
	printTitle("Checking an address among %v", f)
	list := s.newList(blocklist.Options{})
	s.fill(list, f)
	m, set := s.mirror(list), s.addToSet(f.path)
	s.checkAnswers(list, m, f)
	random := newProbes(f, publicIPv4)
	hits := newProbes(f, func(r *rand.Rand) netip.Addr { return f.addresses[r.IntN(len(f.addresses))] })

	next := 0
	allocations := testing.AllocsPerRun(len(hits.addresses)-1, func() {
		m.Enforce(s.ctx, blocklist.Visitor{IP: netip.AddrFrom4(random.addresses[next]), User: "1001", Device: "phone"})
		m.Enforce(s.ctx, blocklist.Visitor{IP: netip.AddrFrom4(hits.addresses[next])})
		next++
	})
	runtime.GC()

	var quiet, quietCounted, allHits, allHitsCounted, miss, changing, member, direct, memberHits, directHits []float64
	var changes int
	var changingFor time.Duration
	for range s.rounds {
		theirs, ours := s.timeDirectChecks(list, set, f, random)
		member, direct = append(member, theirs), append(direct, ours)
		theirs, ours = s.timeDirectChecks(list, set, f, hits)
		memberHits, directHits = append(memberHits, theirs), append(directHits, ours)
		quiet, quietCounted = append(quiet, s.timeChecks(m, random, false)), append(quietCounted, s.timeChecks(m, random, true))
		allHits, allHitsCounted = append(allHits, s.timeChecks(m, hits, false)), append(allHitsCounted, s.timeChecks(m, hits, true))
		miss = append(miss, timeRandomReads(5*len(f.addresses)))
		changingFor += timed(func() {
			stop := s.keepChanging(list, f)
			changing = append(changing, s.timeChecks(m, random, false))
			changes += stop()
		})
	}
	s.checkAnswers(list, m, f)
	s.check(m.Close())
	stored, err := list.Hits(s.ctx, blocklist.HitsQuery{})
	s.check(err)
	if denied := int64(random.blocked+hits.blocked) + random.denied + hits.denied; stored.Total.Count != denied {
		s.Fatalf("bench: Redis has %d hits after %d denials", stored.Total.Count, denied)
	}

	row := func(name string, times []float64) []string {
		return []string{name, figure(middle(times)), figure(middle(member)/middle(times)) + "×"}
	}
	printTable([]string{"", "ns a check", "speed"}, [][]string{
		row("Mirror, random addresses, "+figure(100*float64(random.blocked)/float64(len(random.addresses)))+"% blocked", quiet),
		row("  with hits counted", quietCounted),
		row("  under "+strconv.Itoa(int(float64(changes)/changingFor.Seconds()))+" changes/s, half of them ranges", changing),
		row("Mirror, listed addresses", allHits),
		row("  with hits counted", allHitsCounted),
		row("One random read in as much memory", miss),
		row("List.Blocked, random addresses", direct),
		row("List.Blocked, listed addresses", directHits),
		row("SISMEMBER, which knows no ranges", member),
		row("  in turns with the listed addresses", memberHits),
	})
	s.report.atLeast("Mirror check, against SISMEMBER", middle(member)/middle(quiet), 1000)
	s.report.atLeast("  under a stream of changes", middle(member)/middle(changing), 1000)
	s.report.atMost("  a listed address, with its hit counted", middle(allHitsCounted), 150, " ns")
	s.report.atMost("  allocations", allocations, 0, "")
	s.report.atMost("Direct check, against the time of SISMEMBER", middle(direct)/middle(member), 1.5, "×")
	s.report.atMost("  of a listed address", middle(directHits)/middle(memberHits), 1.5, "×")
}
