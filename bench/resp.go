package main

import (
	"fmt"
	"math"
	"net"
	"os/exec"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/ops/demo"
	"github.com/redoubt/redoubt/internal/testkit/testproc"
	"github.com/redoubt/redoubt/series"
)

const waitingConnections = 64

// port is a server that answers the TS commands, with a key under BLOCK for each series of a workload.
type port struct {
	*session
	client   *redis.Client
	keys     []string
	workload *demo.Workload
	// settle finishes what writes have left to do.
	settle func()
}

// besideModule measures Redoubt's RESP port and the module in turn, each in a scope of its own, and
// returns the median of each figure. theirs is nil if the module is left out.
func (s *session) besideModule(rounds int, measure func(*port) []float64) (ours, theirs []float64) {
	open := []func() *port{s.ourPort}
	if s.hasModule && !s.alone {
		open = append(open, s.modulePort)
	}
	var figures [2][][]float64
	for range rounds {
		for side := range open {
			s.scoped(func() { figures[side] = append(figures[side], measure(open[side]())) })
		}
	}
	return medians(figures[0]), medians(figures[1])
}

func medians(rounds [][]float64) (middles []float64) {
	for i := 0; len(rounds) > 0 && i < len(rounds[0]); i++ {
		var column []float64
		for _, round := range rounds {
			column = append(column, round[i])
		}
		middles = append(middles, middle(column))
	}
	return middles
}

func (s *session) ourPort() *port {
	address := net.JoinHostPort(testproc.Loopback, testproc.ReservePort(s))
	p := ourServer
	p.flush = "/v1/series/ts/flush"
	p.command = func(s *session, httpAddress, dir string) *exec.Cmd {
		cmd := ourServer.command(s, httpAddress, dir)
		cmd.Args = append(cmd.Args, "--resp-listen", address)
		return cmd
	}
	return s.newPort(&redis.Options{Addr: address}, s.startProduct(p).settle)
}

func (s *session) modulePort() *port {
	options, err := redis.ParseURL(s.url)
	s.check(err)
	s.Cleanup(s.removeKeys)
	return s.newPort(options, func() {})
}

func (s *session) newPort(options *redis.Options, settle func()) *port {
	options.PoolSize, options.MaxRetries, options.ReadTimeout = waitingConnections, -1, time.Minute
	client := redis.NewClient(options)
	s.Cleanup(func() { _ = client.Close() })
	return &port{session: s, client: client, settle: settle}
}

// create makes the keys of a new workload.
func (p *port) create(name string, seriesCount int) {
	p.workload, p.keys = demo.NewWorkload(seriesCount, start), nil
	pipe := p.client.Pipeline()
	for i, id := range p.workload.IDs() {
		p.keys = append(p.keys, fmt.Sprintf("%s:%s:%d", p.prefix, name, i))
		pipe.TSCreateWithArgs(p.ctx, p.keys[i], &redis.TSOptions{Labels: id.Labels(), DuplicatePolicy: "BLOCK"})
		if pipe.Len() == peerBatch || i == seriesCount-1 {
			_, err := pipe.Exec(p.ctx)
			p.check(err)
		}
	}
}

// send writes so many seconds of the workload, and returns how long that took, with the fold.
func (p *port) send(seconds int, write func([]series.Sample)) time.Duration {
	return timed(func() {
		for range seconds {
			write(p.workload.Next())
		}
		p.settle()
	})
}

func (p *port) multiAdd(batch []series.Sample) {
	p.check(module{peer{p.client, p.keys}}.write(p.ctx, 0, batch))
}

func (p *port) pipeline(batch []series.Sample) {
	pipe := p.client.Pipeline()
	for i, sample := range batch {
		pipe.TSAdd(p.ctx, p.keys[i], int64(sample.Time/1000), sample.Value)
	}
	_, err := pipe.Exec(p.ctx)
	p.check(err)
}

// addWaiting gives each connection a share of the keys, to which it adds one point at a time.
func (p *port) addWaiting(connections, seconds int) time.Duration {
	batches := make([][]series.Sample, seconds)
	for i := range batches {
		batches[i] = append(batches[i], p.workload.Next()...)
	}
	return timed(func() {
		var senders sync.WaitGroup
		for first := range connections {
			senders.Go(func() {
				for _, batch := range batches {
					for i := first; i < len(batch); i += connections {
						p.check(p.client.TSAdd(p.ctx, p.keys[i], int64(batch[i].Time/1000), batch[i].Value).Err())
					}
				}
			})
		}
		senders.Wait()
		p.settle()
	})
}

// printSides prints each side's figures, and says whether there is a module to compare with.
func printSides(header []string, ours, theirs []float64) bool {
	row := func(name string, figures []float64) []string {
		cells := []string{name}
		for _, x := range figures {
			cells = append(cells, figure(x))
		}
		return cells
	}
	rows := [][]string{row(redoubt.name, ours)}
	if len(theirs) > 0 {
		rows = append(rows, row(timeSeries.name, theirs))
	}
	printTable(append([]string{""}, header...), rows)
	return len(theirs) > 0
}

func respMemory(s *session) {
	printTitle("RESP: Redis memory, written by TS.CREATE and TS.MADD")
	grown := func(seriesCount, seconds int) func(*port) []float64 {
		return func(p *port) []float64 {
			p.create("warm", 4)
			p.send(2100, p.multiAdd)
			before := s.usedMemory()
			p.create("temp", seriesCount)
			p.send(seconds, p.multiAdd)
			return []float64{s.usedMemory() - before}
		}
	}
	ourSensors, theirSensors := s.besideModule(1, grown(1000, 3600))
	ourShort, theirShort := s.besideModule(1, grown(10_000, 12))
	ours, theirs := slices.Concat(ourSensors, ourShort), slices.Concat(theirSensors, theirShort)
	if printSides([]string{"sensors, bytes", "10,000 keys of 12 points, bytes"}, ours, theirs) {
		s.report.atLeast("RESP: the module's memory over ours, sensors", theirs[0]/ours[0], 12)
		s.report.atLeast("  10,000 keys of 12 points", theirs[1]/ours[1], 30)
	}
}

func respBatches(s *session) {
	printTitle("RESP: sensors in batches of 1,000, under BLOCK, in 1,000 points/s")
	ours, theirs := s.besideModule(s.rounds, func(p *port) []float64 {
		p.create("temp", 1000)
		return []float64{3600 / p.send(3600, p.multiAdd).Seconds(), 1200 / p.send(1200, p.pipeline).Seconds()}
	})
	if printSides([]string{"TS.MADD", "pipelined TS.ADD"}, ours, theirs) {
		s.report.atLeast("RESP: TS.MADD of 1,000 points, against the module's rate", ours[0]/theirs[0], 1)
		s.report.atLeast("  pipelined TS.ADD", ours[1]/theirs[1], 1)
	}
}

func respWaiting(s *session) {
	printTitle("RESP: TS.ADD, each waiting for its reply")
	ours, theirs := s.besideModule(s.rounds, func(p *port) []float64 {
		p.create("temp", 1000)
		return []float64{200 / p.addWaiting(waitingConnections, 200).Seconds(), p.addWaiting(1, 20).Seconds() * 1e6 / 20_000}
	})
	if printSides([]string{"64 connections, 1,000 points/s", "one connection, µs a point"}, ours, theirs) {
		s.report.atLeast("RESP: TS.ADD from 64 connections, against the module's rate", ours[0]/theirs[0], 1)
		s.report.atMost("  from one connection, against its time", ours[1]/theirs[1], 3, "×")
	}
}

func respReads(s *session) {
	const seriesCount, seconds = 1000, 3600
	printTitle("RESP: reading sensors, median times, into Go values")
	var sums []float64
	ours, theirs := s.besideModule(1, func(p *port) []float64 {
		p.create("temp", seriesCount)
		p.send(seconds, p.multiAdd)
		reader, total := module{peer{p.client, p.keys}}, 0.0
		add := func(want int) func(int, float64, error) {
			return func(n int, sum float64, err error) {
				s.check(err)
				if n != want {
					s.Fatalf("bench: %s gave %d values, not %d", p.client, n, want)
				}
				total += sum
			}
		}
		one := median(3000, func(i int) { add(seconds)(reader.readSeries(s.ctx, i%seriesCount)) })
		all := median(31, func(int) {
			add(seriesCount * seconds / 60)(reader.minuteAverages(s.ctx, series.Span{From: start, To: start + seconds*1e6 - 1}))
		})
		sums = append(sums, total)
		return []float64{one.Seconds() * 1e3, all.Seconds() * 1e3}
	})
	if math.Abs(sums[len(sums)-1]/sums[0]-1) > 1e-9 {
		s.Fatalf("bench: the answers differ: they add up to %v", sums)
	}
	if printSides([]string{"TS.RANGE of one series, ms", "TS.MRANGE of all 1-minute averages, ms"}, ours, theirs) {
		s.report.atLeast("RESP: TS.RANGE of a whole series, against the module's speed", theirs[0]/ours[0], 1)
		s.report.atLeast("  TS.MRANGE with AGGREGATION over all", theirs[1]/ours[1], 2)
	}
}
