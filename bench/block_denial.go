package main

import (
	"context"
	"fmt"
	"io"
	"net/netip"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/testkit/testproc"
)

// watcherVariable makes this program a watcher. It holds a key prefix, a space and
// the server's URL.
const watcherVariable = "REDOUBT_BENCH_WATCHER"

// watch is the other process. For each address on its input, it prints a time at
// which its mirror lets the address in, and later that of the first denial.
func watch(where string) {
	s := session{ctx: context.Background()}
	defer s.close()
	s.prefix, s.url, _ = strings.Cut(where, " ")
	m := s.mirror(s.openLists(blocklist.Options{}).List(listName))
	for {
		var text string
		if _, err := fmt.Scanln(&text); err != nil {
			return
		}
		v, began := blocklist.Visitor{IP: netip.MustParseAddr(text)}, time.Now()
		if m.Blocked(s.ctx, v) {
			s.Fatalf("bench: %s is blocked before its ban", text)
		}
		fmt.Println(began.UnixNano())
		for !m.Blocked(s.ctx, v) {
			if time.Since(began) > time.Minute {
				s.Fatalf("bench: %s is still let in a minute after its ban", text)
			}
			time.Sleep(50 * time.Microsecond) // Spinning would take a core from what is measured.
		}
		fmt.Println(time.Now().UnixNano())
	}
}

// watcher is the pipes of a process that runs watch.
type watcher struct {
	*session
	in   io.Writer
	out  io.Reader
	bans int
}

func (s *session) startWatcher() *watcher {
	cmd, w := s.self(watcherVariable+"="+s.prefix+" "+s.url), &watcher{session: s}
	var err error
	w.in, err = cmd.StdinPipe()
	s.check(err)
	w.out, err = cmd.StdoutPipe()
	s.check(err)
	process, err := testproc.Start(cmd)
	s.check(err)
	s.Cleanup(process.Kill)
	return w
}

func (w *watcher) nextTime() time.Time {
	var nanoseconds int64
	_, err := fmt.Fscanln(w.out, &nanoseconds)
	w.check(err)
	return time.Unix(0, nanoseconds)
}

// denials is how long some bans took to return, and then to be enforced.
type denials struct{ calls, delays []time.Duration }

// banWhile bans new addresses and ranges in turn.
func (w *watcher) banWhile(list *blocklist.List, more func(made int) bool) (addresses, ranges denials) {
	for made := 0; more(made); made++ {
		addr, asRange, d := unlisted(w.bans), made%2 == 1, &addresses
		w.bans++
		if asRange {
			d = &ranges
		}
		_, err := fmt.Fprintln(w.in, addr)
		w.check(err)
		w.nextTime()
		called := time.Now()
		w.published(list.Ban(w.ctx, changeOf(valueOf(addr, asRange))))
		returned := time.Now()
		// A denial may come before the ban's own reply.
		d.calls, d.delays = append(d.calls, returned.Sub(called)), append(d.delays, max(w.nextTime().Sub(returned), 0))
		time.Sleep(time.Millisecond)
	}
	return addresses, ranges
}

func timeDenials(s *session) {
	const bans = 1000
	f, replacement := s.newFeed(1, publicIPv4), s.newFeed(2, publicIPv4)
	printTitle("From a ban's return to denial in another process, with %v", f)
	var rows [][]string
	record := func(name string, addresses, ranges denials) {
		for i, d := range []denials{addresses, ranges} {
			rows = append(rows, []string{
				name, []string{"address", "range"}[i], strconv.Itoa(len(d.delays)), milliseconds(middle(d.calls)), milliseconds(percentile(d.calls, 99)),
				milliseconds(middle(d.delays)), milliseconds(percentile(d.delays, 99)), milliseconds(percentile(d.delays, 100)),
			})
		}
		s.report.atMost("Ban to denial at p99, "+name, max(percentile(addresses.delays, 99), percentile(ranges.delays, 99)).Seconds()*1e3, 20, " ms")
	}
	for _, authority := range []string{"Redis", "PostgreSQL"} {
		s.scoped(func() {
			var banner, importer blocklist.Options
			if authority != "Redis" {
				database := s.newDatabase(sqlx.Postgres)
				banner.SQL, importer.SQL = database.Open(), database.Open()
			}
			list, imported := s.newList(banner), s.openLists(importer).List(listName)
			s.fill(list, f)
			w := s.startWatcher()
			addresses, ranges := w.banWhile(list, func(made int) bool { return made < bans })
			record(authority, addresses, ranges)

			// The bans go on for a second after the import, to meet the mirror's reload too.
			var over atomic.Bool
			go func() {
				s.fill(imported, replacement)
				time.Sleep(time.Second)
				over.Store(true)
			}()
			addresses, ranges = w.banWhile(list, func(made int) bool { return made < 2 || !over.Load() })
			record(authority+", importing", addresses, ranges)
		})
	}
	printTable([]string{"authority", "ban of", "bans", "call: median", "p99", "denial: median", "p99", "longest"}, rows)
}
