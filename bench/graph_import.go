package main

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"
)

// graphShapes make some edges, in no order, among 63-bit ids and with times over five years.
var graphShapes = []struct {
	name string
	make func(r *rand.Rand, n int) []edge
}{
	{"skewed", zipfFollows},
	{"one account's followers", func(r *rand.Rand, n int) []edge {
		ids := randomIDs(r, n+1)
		return randomFollows(r, ids[1:], ids[:1], 1)
	}},
}

// zipfFollows has a user for every 20 edges. Whom they follow is Zipf's distribution.
func zipfFollows(r *rand.Rand, n int) (edges []edge) {
	users := randomIDs(r, max(n/20, 100))
	popular, seen := rand.NewZipf(r, 1.1, 10, uint64(len(users)-1)), make(map[[2]int]bool, n)
	for len(edges) < n {
		if pair := [2]int{r.IntN(len(users)), int(popular.Uint64())}; pair[0] != pair[1] && !seen[pair] {
			seen[pair], edges = true, append(edges, edge{users[pair[0]], users[pair[1]], randomPast(r)})
		}
	}
	return edges
}

func (s *session) writeEdges(edges []edge) (path string) {
	file, err := os.Create(filepath.Join(s.TempDir(), "edges.csv"))
	s.check(err)
	w := bufio.NewWriter(file)
	fmt.Fprintln(w, "follower,followee,time")
	for _, e := range edges {
		fmt.Fprintf(w, "%s,%s,%s\n", e.follower, e.followee, e.since.Format(time.RFC3339))
	}
	s.check(w.Flush())
	s.check(file.Close())
	return file.Name()
}

// graphLoad is what it took to fill a graph, a million edges at a time.
type graphLoad struct {
	seconds, redisSeconds, peakMiB float64
	longestCall                    time.Duration
}

func (s *session) measureLoad(edges []edge, load func() (peakMiB float64)) (l graphLoad) {
	millions := float64(len(edges)) / 1e6
	l.longestCall = s.longestCall(func() {
		before := s.serverCPU()
		l.seconds = timed(func() { l.peakMiB = load() }).Seconds() / millions
		l.redisSeconds = (s.serverCPU() - before).Seconds() / millions
	}).Duration
	return l
}

// loadGraph runs a command that fills the default graph, and checks what that then has.
func (s *session) loadGraph(edges []edge, args ...string) graphLoad {
	l := s.measureLoad(edges, func() float64 { return s.peakIn(s.runCommand(args...)) })
	s.checkFollowers(s.newGraph(), edges, edges[0].followee)
	return l
}

// importGraphs goes from a file, and from a backup, to a graph that answers.
func importGraphs(s *session) {
	printTitle("Filling a graph by command, beside the recipe's pipelined load")
	var rows [][]string
	for _, shape := range graphShapes {
		for _, n := range []int{s.followers / 10, s.followers} {
			edges, backups := shape.make(rand.New(rand.NewPCG(1, 0)), n), s.TempDir()
			file, what := s.writeEdges(edges), fmt.Sprintf("%d edges, %s", n, shape.name)
			var imported, restored, theirs graphLoad
			s.scoped(func() {
				imported = s.loadGraph(edges, "graph", "import", file)
				s.runCommand("backup", "--to", backups)
			})
			s.scoped(func() { restored = s.loadGraph(edges, "restore", "--from", backups) })
			row := func(who string, l graphLoad) {
				rows = append(rows, []string{shape.name, strconv.Itoa(n), who, figure(1000 / l.seconds), figure(l.redisSeconds), l.longestCall.String(), figure(l.peakMiB)})
			}
			row("import", imported)
			row("restore", restored)
			s.report.atMost("Longest call of an import or restore of "+what, max(imported.longestCall, restored.longestCall).Seconds()*1000, 10, " ms")
			if s.alone {
				continue
			}
			s.scoped(func() { theirs = s.measureLoad(edges, func() float64 { s.newRecipe().load(edges); return 0 }) })
			row("the recipe", theirs)
			s.report.atMost("Redis CPU of an import of "+what+", against the recipe", imported.redisSeconds/theirs.redisSeconds, 1, "×")
			s.report.atMost("Redis CPU of a restore of "+what+", against the recipe", restored.redisSeconds/theirs.redisSeconds, 1, "×")
			if s.released != "" && n < s.followers {
				released := s.importWithRelease(edges, file)
				row("the release", released)
				s.report.atLeast("Import rate of "+what+", against the release", released.seconds/imported.seconds, 10)
			}
		}
	}
	printTable([]string{"shape", "edges", "", "thousand edges/s", "Redis CPU-s a million", "longest call", "peak MiB"}, rows)
}

func (s *session) importWithRelease(edges []edge, file string) graphLoad {
	defer s.removeKeys()
	return s.measureLoad(edges, func() float64 {
		s.check(exec.CommandContext(s.ctx, s.released, s.withSettings("graph", "import", file)...).Run())
		return 0
	})
}
