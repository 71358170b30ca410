// Command bench runs Redoubt and its peers on one server, in one run, and prints
// how they compare. docs/reference/performance.md has the method and the last results.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"runtime/pprof"
	"syscall"
	"time"

	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/front/cli"
)

// A benchmark adds its rows to the report.
type benchmark struct {
	name string
	run  func(*session)
}

var benchmarks = []benchmark{
	{"series-wide", ingestWide}, // First, since it reports the process's peak memory.
	{"series-sensors", ingestSensors},
	{"series-batches", ingestSmallBatches},
	{"series-single", ingestSinglePoints},
	{"series-read", readSensors},
	{"series-day", memoryOfDay},
	{"series-short", memoryOfShortSeries},
	{"series-files", memoryOfFiles},
	{"series-tiers", ingestWithTiers},
	{"series-rollups", readRollups},
	{"series-retention", memoryUnderRetention},
	{"series-layouts", compareLayouts},
	{"series-slowlog", longestCalls},
	{"fleet-hour", fleetHour},
	{"fleet-paced", fleetPaced},
	{"fleet-million", fleetMillion},
	{"fleet-one", readOneOfMany},
	{"fleet-panels", drawPanels},
	{"serve-remote-write", takeRemoteWrite},
	{"serve-line-protocol", takeLineProtocol},
	{"serve-promql", answerPromQL},
	{"serve-labels", listLabels},
	{"serve-overload", overloadServer},
	{"resp-memory", respMemory},
	{"resp-batches", respBatches},
	{"resp-waiting", respWaiting},
	{"resp-read", respReads},
	{"block-check", checkMirror},
	{"block-denial", timeDenials},
	{"block-gate", loadGate},
	{"block-memory", memoryOfLists},
	{"block-feeds", memoryOfFeeds},
	{"block-import", importFeed},
	{"block-sql-sqlite", importInto(sqlx.SQLite)},
	{"block-sql-mariadb", importInto(sqlx.MySQL)},
	{"block-sql-postgres", importInto(sqlx.Postgres)},
	{"block-races-sqlite", raceOn(sqlx.SQLite)},
	{"block-races-mariadb", raceOn(sqlx.MySQL)},
	{"block-races-postgres", raceOn(sqlx.Postgres)},
	{"block-slowlog", longestListCalls},
	{"graph-memory", memoryOfFollows},
	{"graph-file", memoryOfEdgeFile},
	{"graph-import", importGraphs},
	{"graph-star", readStar},
	{"graph-common", intersectFollowees},
	{"graph-linkbench", runLinkMix},
	{"graph-sql-sqlite", importFollowsInto(sqlx.SQLite)},
	{"graph-sql-mariadb", importFollowsInto(sqlx.MySQL)},
	{"graph-sql-postgres", importFollowsInto(sqlx.Postgres)},
	{"ack-levels", compareAckLevels},
	{"plan-series", forecastSeries},
	{"plan-blocklist", forecastLists},
	{"plan-graph", forecastGraphs},
}

func main() {
	log.SetFlags(0)
	if list := os.Getenv(watcherVariable); list != "" {
		watch(list)
		return
	}
	if url := os.Getenv(gatewayVariable); url != "" {
		actAsGateway(url)
		return
	}
	if mode := os.Getenv(commandVariable); mode != "" {
		code := cli.Main()
		if mode == "status" {
			status, _ := os.ReadFile("/proc/self/status") // Whoever asked for it reports its absence.
			fmt.Printf("%s", status)
		}
		os.Exit(code)
	}
	var s session
	url := flag.String("timeseries", "", "`URL` of an idle server with RedisTimeSeries, on which everything then runs (default: start a plain one)")
	only := flag.String("only", "", "run the benchmarks whose names match this `pattern`")
	profile := flag.String("cpuprofile", "", "write a CPU profile to this `file`")
	flag.StringVar(&s.folder, "files", "", "`folder` of time-series files whose memory to measure")
	flag.StringVar(&s.feeds, "feeds", "", "`folder` of blocklist files whose memory to measure")
	flag.IntVar(&s.addresses, "addresses", 1_000_000, "how many addresses a blocklist has, from 1,000 up; it has a range for every 20")
	flag.StringVar(&s.edges, "edges", "", "edge list `file` whose memory to measure")
	flag.IntVar(&s.followers, "followers", 5_000_000, "how many followers the largest account has, from 1,000 up")
	flag.StringVar(&s.released, "released", "", "`path` of a released binary, beside which to import a graph")
	flag.IntVar(&s.rounds, "rounds", 3, "how often to time each ingest or import; the median counts")
	flag.DurationVar(&s.paceFor, "pace", 5*time.Minute, "how long to send a fleet at its real pace, from 15s up")
	flag.StringVar(&s.panels, "panels", "", "`file` of PromQL queries on the fleet, one a line, to time in place of the usual ones")
	flag.BoolVar(&s.alone, "alone", false, "leave the peers out, as when profiling")
	flag.Parse()
	chosen, err := regexp.Compile(*only)
	if err != nil || flag.NArg() > 0 || s.rounds < 1 || s.paceFor < scrapeInterval || s.addresses < 1000 || s.followers < 1000 {
		flag.Usage()
		os.Exit(2)
	}

	var stop func()
	s.ctx, stop = signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	defer s.close()
	s.connect(*url)
	if *profile != "" {
		file, err := os.Create(*profile)
		s.check(err)
		s.check(pprof.StartCPUProfile(file))
		s.Cleanup(pprof.StopCPUProfile)
	}
	for _, b := range benchmarks {
		if chosen.MatchString(b.name) {
			took := timed(func() { s.scoped(func() { b.run(&s) }) })
			fmt.Printf("  (%s took %v)\n", b.name, took.Round(time.Second))
		}
	}
	fmt.Println()
	s.report.printTargets()
}
