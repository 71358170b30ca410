package main

import (
	"math"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/sqlx"
)

// footprint is the bytes that a list takes.
type footprint struct{ redis, mirror float64 }

func (f footprint) row(name string, count int) []string {
	return []string{name, strconv.Itoa(count), figure(f.redis / float64(count)), figure(f.mirror / float64(count))}
}

// liveHeap waits until earlier work has let go of its memory.
func liveHeap() float64 {
	for last := math.Inf(1); ; {
		time.Sleep(100 * time.Millisecond)
		runtime.GC()
		runtime.GC() // The second empties the pools.
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		live := float64(stats.HeapAlloc)
		if live > last-4096 {
			return live
		}
		last = live
	}
}

// weigh fills a new list and measures it. check then gets the list and its mirror.
func (s *session) weigh(settings blocklist.Settings, fill func(*blocklist.List), check func(*blocklist.List, *blocklist.Mirror)) (f footprint) {
	s.scoped(func() {
		var options blocklist.Options
		if settings.Structure == blocklist.Bloom {
			options.SQL = s.newDatabase(sqlx.SQLite).Open()
		}
		s.Cleanup(s.removeKeys)
		empty := s.usedMemory()
		s.scoped(func() { fill(s.createList(options, settings)) })
		f.redis = s.usedMemory() - empty

		list := s.openLists(options).List(listName)
		without := liveHeap()
		m := s.mirror(list)
		f.mirror = liveHeap() - without
		check(list, m)
	})
	return f
}

// warmLists loads the scripts and the statistics that Redis keeps for each command.
func (s *session) warmLists() {
	s.scoped(func() {
		im := s.newList(blocklist.Options{}).Import(feedOptions)
		for i := range 20_000 {
			s.check(im.Add(blocklist.Entry{Kind: blocklist.IP, Value: unlisted(i).String()}))
		}
		s.commit(im)
	})
}

func (s *session) weighFeed(address func(*rand.Rand) netip.Addr) (ours footprint, set float64) {
	f := s.newFeed(1, address)
	ours = s.weigh(blocklist.Settings{},
		func(list *blocklist.List) { s.fill(list, f) },
		func(list *blocklist.List, m *blocklist.Mirror) { s.checkAnswers(list, m, f) })
	defer s.removeKeys()
	empty := s.usedMemory()
	s.addToSet(f.path)
	return ours, s.usedMemory() - empty
}

// weighOwnTimes bans addresses as Fail2ban does: over a day, for one of a few reasons and terms.
func (s *session) weighOwnTimes() footprint {
	r, now := rand.New(rand.NewPCG(2, 0)), time.Now()
	return s.weigh(blocklist.Settings{}, func(list *blocklist.List) {
		im := list.Import(blocklist.ImportOptions{Source: "fail2ban"})
		for range s.addresses {
			jail, at := r.IntN(3), now.Add(-time.Duration(r.Int64N(int64(day))))
			s.check(im.Add(blocklist.Entry{
				Kind: blocklist.IP, Value: publicIPv4(r).String(), Reason: []string{"sshd", "postfix-sasl", "recidive"}[jail],
				Created: at, Expires: at.Add([]time.Duration{2 * day, 2 * day, 7 * day}[jail]),
			}))
		}
		s.commit(im)
	}, s.checkFirstEntries)
}

// weighUsers bans one of every ten numeric ids for good.
func (s *session) weighUsers(structure blocklist.Structure) footprint {
	r := rand.New(rand.NewPCG(1, 0))
	banned := make([]int, s.addresses)
	for i := range banned {
		banned[i] = 10*i + r.IntN(10)
	}
	return s.weigh(blocklist.Settings{Structure: structure}, func(list *blocklist.List) {
		im := list.Import(blocklist.ImportOptions{Source: "fraud", Reason: "chargebacks"})
		for _, id := range banned {
			s.check(im.Add(blocklist.Entry{Kind: blocklist.User, Value: strconv.Itoa(id)}))
		}
		s.commit(im)
	}, func(list *blocklist.List, m *blocklist.Mirror) {
		for range 2000 {
			id := r.IntN(10 * len(banned))
			v, want := blocklist.Visitor{User: strconv.Itoa(id)}, banned[id/10] == id
			direct, err := list.Blocked(s.ctx, v)
			s.check(err)
			if direct != want || m.Blocked(s.ctx, v) != want {
				s.Fatalf("bench: the %s list is wrong about user %d", structure, id)
			}
		}
	})
}

func memoryOfLists(s *session) {
	printTitle("Memory of blocklists, in bytes a value; a feed's ranges are charged to its addresses")
	s.warmLists()
	count := float64(s.addresses)
	four, set4 := s.weighFeed(publicIPv4)
	six, set6 := s.weighFeed(publicIPv6)
	rows := [][]string{
		append(four.row("IPv4 feed", s.addresses), figure(set4/count)),
		append(six.row("IPv6 feed", s.addresses), figure(set6/count)),
	}
	users := map[blocklist.Structure]footprint{}
	rows = append(rows, append(s.weighOwnTimes().row("IPv4, each banned at its own time", s.addresses), ""))
	for _, structure := range []blocklist.Structure{blocklist.Set, blocklist.Bitmap, blocklist.Bloom} {
		users[structure] = s.weighUsers(structure)
		rows = append(rows, append(users[structure].row("One user id in ten, "+string(structure), s.addresses), ""))
	}
	printTable([]string{"", "values", "Redis", "mirror", "a plain Set"}, rows)
	s.report.atMost("Redis memory an address of a feed", four.redis/count, 8, " B")
	s.report.atMost("Mirror memory an address", four.mirror/count, 64, " B")
	s.report.atMost("  in IPv6", six.mirror/count, 64, " B")
	s.report.atMost("Mirror memory a user id", users[blocklist.Set].mirror/count, 24, " B")
}

// A server's own memory moves by a few hundred kilobytes, which would swamp a smaller feed.
const fewestToWeigh = 100_000

func memoryOfFeeds(s *session) {
	if s.feeds == "" {
		printTitle("Real feeds are left out; name a folder of them with -feeds.")
		return
	}
	printTitle("Memory of real feeds, in bytes an entry")
	files, err := os.ReadDir(s.feeds)
	s.check(err)
	s.warmLists()
	var rows [][]string
	var bytes, entries float64
	for _, file := range files {
		if file.IsDir() {
			continue
		}
		var added int
		f := s.weigh(blocklist.Settings{},
			func(list *blocklist.List) {
				added = s.importFile(list, filepath.Join(s.feeds, file.Name()), feedOptions).Added
			},
			s.checkFirstEntries)
		if added < fewestToWeigh {
			rows = append(rows, []string{file.Name(), strconv.Itoa(added), "too few to weigh", ""})
			continue
		}
		rows, bytes, entries = append(rows, f.row(file.Name(), added)), bytes+f.redis, entries+float64(added)
	}
	printTable([]string{"", "entries", "Redis", "mirror"}, rows)
	if entries > 0 {
		s.report.atMost("Redis memory an entry, "+filepath.Base(s.feeds), bytes/entries, 8, " B")
	}
}

// checkFirstEntries tries a page of the list's own single addresses.
func (s *session) checkFirstEntries(list *blocklist.List, m *blocklist.Mirror) {
	page, err := list.Entries(s.ctx, blocklist.Query{Limit: 1000})
	s.check(err)
	var listed []netip.Addr
	for _, e := range page.Entries {
		if addr, err := netip.ParseAddr(e.Value); err == nil {
			listed = append(listed, addr)
		}
	}
	if direct, mirrored := s.disagreements(list, m, listed, func(netip.Addr) bool { return true }); direct+mirrored > 0 {
		s.Fatalf("bench: %d direct checks and %d of the mirror's let a listed address in", direct, mirrored)
	}
}
