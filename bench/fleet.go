package main

import (
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/series"
)

func fleetHour(s *session) {
	const hosts, rounds = 500, 240
	printTitle("The fleet's hour, flat out: %d series × %d points", hosts*seriesPerHost, rounds)
	f, r := newFleet(hosts, 0.001, start), requests{path: "/write", points: hosts * seriesPerHost * rounds, selector: "m12", selected: hosts * 4 * rounds}
	for range rounds * f.requestsPerRound() {
		r.bodies = append(r.bodies, asLines(f.next()))
	}
	products := s.products(victoriaMetrics)
	s.compareIngest("Line protocol of the fleet", r, products, map[string]float64{victoriaMetrics.name: 2.5})

	var rows [][]string
	for _, p := range products {
		s.scoped(func() {
			before := s.usedMemory()
			server, _ := s.feed(p, r)
			bytes := server.diskBytes()
			if p.name == ourServer.name {
				server.process.Kill()
				bytes = s.usedMemory() - before
				s.report.atMost("Redis memory a point, fleet", bytes/float64(r.points), 0.75, " B")
			}
			rows = append(rows, []string{p.name, figure(bytes / float64(r.points))})
		})
	}
	printTable([]string{"", "bytes a point, in Redis or on disk"}, rows)
}

// diskBytes merges a peer's files, and returns the size of its points and its index.
func (s service) diskBytes() (total float64) {
	if s.name != victoriaMetrics.name {
		return 0
	}
	s.send(http.MethodPost, "/internal/force_merge", nil, nil)
	time.Sleep(10 * time.Second) // It merges in the background, and does not say when it is done.
	s.check(filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.Contains(path, "/cache/") {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			total += float64(info.Size())
		}
		return err
	}))
	return total
}

// pace gives each request to send at the time of its last scrape, for some rounds. It returns
// how far it fell behind at worst.
func pace(f *fleet, rounds int, send func([]scrape)) (lag time.Duration) {
	for range rounds * f.requestsPerRound() {
		request := f.next()
		due := request[len(request)-1].at.UTC()
		time.Sleep(time.Until(due))
		lag = max(lag, time.Since(due))
		send(request)
	}
	return lag
}

func (s *session) pacedRounds() int { return int(s.paceFor / scrapeInterval) }

// fleetPaced gives each request to every contender in turn, so that all meet the same machine.
// The first round, in which every series is new, is not counted. A last flush is.
func fleetPaced(s *session) {
	const hosts = 1000
	printTitle("The fleet at its real pace: %d series, for %v", hosts*seriesPerHost, s.paceFor)
	var servers []service
	for _, p := range s.products(victoriaMetrics) {
		servers = append(servers, s.withOwnServer().startProduct(p))
	}
	toModule := func([]scrape) {}
	if s.hasModule && !s.alone {
		toModule = s.addToModule
		defer s.removeKeys()
	}
	send := func(request []scrape) {
		body := asLines(request)
		for _, server := range servers {
			server.send(http.MethodPost, "/write", nil, body)
		}
		toModule(request)
	}
	f := newFleet(hosts, 0.01, series.At(time.Now()))
	pace(f, 1, send)
	own, inRedis, inModule := make([]time.Duration, len(servers)), servers[0].serverCPU(), s.serverCPU()
	for i, server := range servers {
		own[i] = server.ownCPU()
	}
	pace(f, s.pacedRounds(), send)
	for i, server := range servers {
		server.settle()
		own[i] = server.ownCPU() - own[i]
	}
	inRedis, inModule = servers[0].serverCPU()-inRedis, s.serverCPU()-inModule

	each := func(cpu time.Duration) string {
		return figure(cpu.Seconds() * 1e6 / float64(s.pacedRounds()*hosts*seriesPerHost))
	}
	rows := [][]string{{ourServer.name, each(own[0] + inRedis), each(inRedis), figure(s.peakMiB(servers[0].pid))}}
	if len(servers) > 1 {
		rows = append(rows, []string{servers[1].name, each(own[1]), "", figure(s.peakMiB(servers[1].pid))})
		s.report.atMost("Fleet, paced: CPU with Redis's, against VictoriaMetrics", ratio(own[0]+inRedis, own[1]), 0.7, "×")
		s.report.atMost("  Redis alone", ratio(inRedis, own[1]), 0.2, "×")
	}
	if s.hasModule && !s.alone {
		rows = append(rows, []string{"TS.MADD", each(inModule), each(inModule), ""})
	}
	printTable([]string{"", "CPU-s a million points", "of which Redis", "peak MiB"}, rows)
}

func (s *session) addToModule(request []scrape) {
	pipe := s.monitor.Pipeline()
	args := []any{"TS.MADD"}
	for _, sc := range request {
		for k := range seriesPerHost {
			key := fmt.Sprintf("%s:%d:%d", s.prefix, sc.pod, k)
			if sc.fresh {
				name, labels := sc.labels(k)
				labels["name"] = name
				pipe.TSCreateWithArgs(s.ctx, key, &redis.TSOptions{Labels: labels, DuplicatePolicy: "LAST"})
			}
			args = append(args, key, int64(sc.at/1000), sc.value(k))
		}
	}
	pipe.Do(s.ctx, args...)
	_, err := pipe.Exec(s.ctx)
	s.check(err)
}

func fleetMillion(s *session) {
	const hosts = 10_000
	printTitle("A million series at their real pace, for %v", s.paceFor)
	server := s.startProduct(ourServer)
	cpu := server.cpu()
	var lag time.Duration
	longest := s.longestCall(func() {
		lag = pace(newFleet(hosts, 0.01, series.At(time.Now())), s.pacedRounds(), func(request []scrape) {
			server.send(http.MethodPost, "/write", nil, asLines(request))
		})
		server.settle()
	})
	cpu = server.cpu() - cpu
	peak := s.peakMiB(server.pid)
	printTable([]string{"CPU-s a million points", "peak MiB", "furthest behind", "longest call"},
		[][]string{{figure(cpu.Seconds() * 1e6 / float64(s.pacedRounds()*hosts*seriesPerHost)), figure(peak), milliseconds(lag), milliseconds(longest.Duration)}})
	s.report.atMost("A million series: the server's peak memory", peak, 1024, " MiB")
	s.report.atMost("  furthest behind the scrapes", lag.Seconds(), scrapeInterval.Seconds(), " s")
	s.report.atMost("  longest Redis call", longest.Duration.Seconds()*1e3, 10, " ms")
}

// readOneOfMany times a whole command, from the start of its process. A third of the points are still in the log.
func readOneOfMany(s *session) {
	const rounds, runs = 12, 21
	printTitle("A command that reads one series")
	var rows [][]string
	var times []time.Duration
	var peaks []float64
	for _, hosts := range []int{30, 3000} {
		s.fillFleet(hosts, rounds)
		var peak float64
		took := median(runs, func(int) {
			output := s.runCommand("series", "query", `m21{instance="i7",part="0"}`, "--all", "--format", "csv")
			if points := strings.Count(output, "\n\"m21"); points != rounds {
				s.Fatalf("bench: the command gave %d points, not %d:\n%s", points, rounds, output)
			}
			peak = max(peak, s.peakIn(output))
		})
		times, peaks = append(times, took), append(peaks, peak)
		rows = append(rows, []string{strconv.Itoa(hosts * seriesPerHost), milliseconds(took), figure(peak)})
		s.removeKeys()
	}
	printTable([]string{"series in the store", "time", "peak MiB"}, rows)
	s.report.atMost("Reading one series of 300,000, against one of 3,000", ratio(times[1], times[0]), 2, "×")
	s.report.atMost("  its memory", peaks[1]/peaks[0], 2, "×")
}

func (s *session) fillFleet(hosts, rounds int) {
	db, err := series.Open(s.ctx, s.monitor, series.Options{Prefix: s.prefix, NoUpkeep: true})
	s.check(err)
	store, f, ids := db.Store(series.DefaultStore), newFleet(hosts, 0, start), map[int][]series.ID{}
	for f.scraped < hosts*rounds {
		var batch []series.Sample
		for _, sc := range f.next() {
			for k := range seriesPerHost {
				if sc.fresh {
					id, err := series.NewID(sc.labels(k))
					s.check(err)
					ids[sc.pod] = append(ids[sc.pod], id)
				}
				batch = append(batch, series.Sample{Series: ids[sc.pod][k], Time: sc.at, Value: sc.value(k)})
			}
		}
		s.check(store.Write(s.ctx, batch))
		if f.scraped == hosts*rounds*2/3 {
			s.check(store.Flush(s.ctx))
		}
	}
	s.check(db.Close())
	runtime.GC()
}
