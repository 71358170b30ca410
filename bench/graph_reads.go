package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

// inTurns returns the median time of each of two calls, which take turns so that
// the machine's load falls on both.
func inTurns(a, b func()) (time.Duration, time.Duration) {
	var first, second []time.Duration
	for range 2000 {
		first, second = append(first, timed(a)), append(second, timed(b))
	}
	return middle(first), middle(second)
}

func microseconds(d time.Duration) string { return figure(d.Seconds()*1e6) + " µs" }

// tripCounter counts the round trips that are made under one context, and so not the upkeep's.
type tripCounter struct{ trips int }

type tripKey struct{}

func (c *tripCounter) note(ctx context.Context) {
	if ctx.Value(tripKey{}) == c {
		c.trips++
	}
}

func (*tripCounter) DialHook(next redis.DialHook) redis.DialHook { return next }

func (c *tripCounter) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error { c.note(ctx); return next(ctx, cmd) }
}

func (c *tripCounter) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error { c.note(ctx); return next(ctx, cmds) }
}

func readStar(s *session) {
	printTitle("An account with %d followers, beside one with 1,000", s.followers)
	const star, small = "star", "small"
	r := rand.New(rand.NewPCG(1, 0))
	fans := randomIDs(r, s.followers)
	var edges []edge
	for i, fan := range fans {
		edges = append(edges, edge{fan, star, randomPast(r)})
		if i < 1000 {
			edges = append(edges, edge{fan, small, randomPast(r)})
		}
	}
	g, counter := s.newGraph(), &tripCounter{}
	g.client.AddHook(counter)
	g.ctx = context.WithValue(s.ctx, tripKey{}, counter)
	var importing, removing time.Duration
	longestOfImport := s.longestCall(func() { importing = timed(func() { g.load(edges) }) })
	s.checkFollowers(g, edges, star)

	var rows [][]string
	for _, read := range []struct {
		name string
		of   func(user string)
	}{
		{"Check", func(user string) { g.follows(fans[0], user) }},
		{"Counts", func(user string) { g.counts(user) }},
		{"First page", func(user string) { g.newestFollowers(user) }},
	} {
		counter.trips = 0
		read.of(star)
		trips := counter.trips
		large, usual := inTurns(func() { read.of(star) }, func() { read.of(small) })
		rows = append(rows, []string{read.name, strconv.Itoa(trips), microseconds(large), microseconds(usual)})
		s.report.atMost(fmt.Sprintf("%s at %d followers, against 1,000", read.name, s.followers), ratio(large, usual), 2, "×")
		s.report.add("  round trips", float64(trips), "", "=", 1, trips == 1)
	}
	printTable([]string{"", "round trips", "the large account", "the small one"}, rows)

	longestOfRemoval := s.longestCall(func() {
		removing = timed(func() {
			removed, err := g.graph.Remove(s.ctx, star, nil)
			s.check(err)
			if removed != s.followers || g.counts(fans[0]).Following != 1 {
				s.Fatalf("bench: removing the account ended %d follows", removed)
			}
		})
	})
	printTable([]string{"", "took", "longest call"}, [][]string{
		{"Importing it", importing.Round(time.Second).String(), milliseconds(longestOfImport.Duration)},
		{"Removing it", removing.Round(time.Second).String(), milliseconds(longestOfRemoval.Duration)},
	})
	s.report.atMost("Longest call, importing and removing that account", max(longestOfImport.Duration, longestOfRemoval.Duration).Seconds()*1e3, 10, " ms")
}

func intersectFollowees(s *session) {
	printTitle("Common followees of two users who follow 200 each")
	r := rand.New(rand.NewPCG(1, 0))
	users := randomIDs(r, 2000)
	a, b := users[0], users[1]
	edges := randomFollows(r, users, users, 200)
	g, sets := s.newGraph(), s.newRecipe()
	g.load(edges)
	sets.load(edges)
	var ours, theirs []string
	common, sinter := inTurns(func() {
		links, err := g.graph.Common(s.ctx, a, b)
		s.check(err)
		ours = ours[:0]
		for _, link := range links {
			ours = append(ours, link.ID)
		}
	}, func() {
		var err error
		theirs, err = sets.client.SInter(s.ctx, sets.followingKey(a), sets.followingKey(b)).Result()
		s.check(err)
	})
	slices.Sort(ours)
	slices.Sort(theirs)
	if len(ours) == 0 || !slices.Equal(ours, theirs) {
		s.Fatalf("bench: Redoubt finds %d common followees, and SINTER %d", len(ours), len(theirs))
	}
	printTable([]string{"in common", "Redoubt", "SINTER"}, [][]string{{strconv.Itoa(len(ours)), microseconds(common), microseconds(sinter)}})
	s.report.atMost("Common followees, against SINTER", ratio(common, sinter), 2, "×")
}
