package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/redoubt/redoubt/graph"
)

// checkFollowers compares a user's counts and first page with the edges that were loaded.
func (s *session) checkFollowers(store followStore, edges []edge, user string) {
	var want graph.Counts
	var times []int64
	for _, e := range edges {
		if e.follower == user {
			want.Following++
		} else if e.followee == user {
			want.Followers, times = want.Followers+1, append(times, e.since.Unix())
		}
	}
	slices.Sort(times)
	slices.Reverse(times)
	samePage := slices.EqualFunc(store.newestFollowers(user), times[:min(len(times), followerPage)], func(l graph.Link, since int64) bool {
		return l.Since.Unix() == since && store.follows(l.ID, user)
	})
	if got := store.counts(user); got != want || !samePage {
		s.Fatalf("bench: %T is wrong about user %s: counts %v for %v, first page right: %t", store, user, got, want, samePage)
	}
}

// weighFollows returns the bytes an edge in Redoubt and in the recipe.
func (s *session) weighFollows(edges []edge) (ours, theirs float64) {
	used := func() float64 {
		// Redis 8 counts Lua's garbage, of which there may be a few hundred kilobytes.
		s.check(s.monitor.Eval(s.ctx, "return collectgarbage()", nil).Err())
		return s.usedMemory()
	}
	weigh := func(open func() followStore) float64 {
		// Redis allocates statistics at each command's first use.
		r := rand.New(rand.NewPCG(2, 0))
		users := randomIDs(r, 1000)
		s.scoped(func() { open().load(randomFollows(r, users[:2], users, 900)) })
		store := open()
		empty := used()
		store.load(edges)
		s.checkFollowers(store, edges, edges[0].followee)
		return (used() - empty) / float64(len(edges))
	}
	s.scoped(func() { ours = weigh(func() followStore { return s.newGraph() }) })
	if !s.alone {
		s.scoped(func() { theirs = weigh(func() followStore { return s.newRecipe() }) })
	}
	return ours, theirs
}

func memoryOfFollows(s *session) {
	printTitle("Memory of random follows among 63-bit ids, in bytes an edge, both directions with times")
	var rows [][]string
	// With 5,000 each, all users would make 25 million edges, so only 400 of them follow.
	for _, shape := range []struct {
		users, followers, each int
		target                 float64
	}{{20_000, 20_000, 200, 24}, {4000, 4000, 513, 26}, {5001, 400, 5000, 26}} {
		r := rand.New(rand.NewPCG(1, 0))
		users := randomIDs(r, shape.users)
		edges := randomFollows(r, users[:shape.followers], users, shape.each)
		ours, theirs := s.weighFollows(edges)
		rows = append(rows, []string{strconv.Itoa(shape.each), strconv.Itoa(len(edges)), figure(ours), figure(theirs)})
		s.report.atMost(fmt.Sprintf("Redis memory an edge, %d follows a user", shape.each), ours, shape.target, " B")
	}
	edges := sparseFollows()
	ours, theirs := s.weighFollows(edges)
	rows = append(rows, []string{"1 to 3", strconv.Itoa(len(edges)), figure(ours), figure(theirs)})
	printTable([]string{"follows a user", "edges", "Redoubt", "the recipe"}, rows)
	if !s.alone {
		s.report.atMost("Redis memory of a sparse graph, against the recipe", ours/theirs, 0.4, "×")
	}
}

// sparseFollows has users who follow one to three others, of whom a few are popular.
func sparseFollows() (edges []edge) {
	r := rand.New(rand.NewPCG(1, 0))
	users := randomIDs(r, 200_000)
	popularity := newZipf(len(users), 0.8)
	for _, user := range users {
		var followees []string
		for wanted := 1 + r.IntN(3); len(followees) < wanted; {
			if other := users[popularity.pick(r)]; other != user && !slices.Contains(followees, other) {
				followees, edges = append(followees, other), append(edges, edge{user, other, randomPast(r)})
			}
		}
	}
	return edges
}

func memoryOfEdgeFile(s *session) {
	if s.edges == "" {
		printTitle("A real graph is left out; name its edge list with -edges.")
		return
	}
	var edges []edge
	s.scoped(func() {
		file, err := os.Open(s.edges)
		s.check(err)
		defer file.Close()
		g := s.newGraph().graph
		im := g.Import(graph.ImportOptions{})
		s.check(im.ReadFile(s.edges, file, graph.FileOptions{}))
		_, err = im.Commit(s.ctx)
		s.check(err)
		s.check(g.Edges(s.ctx, func(follower string, followee graph.Link) error {
			edges = append(edges, edge{follower, followee.ID, followee.Since})
			return nil
		}))
	})
	if len(edges) == 0 {
		s.Fatalf("bench: %s has no edges", s.edges)
	}
	name := filepath.Base(s.edges)
	printTitle("Memory of %s, in bytes an edge", name)
	ours, theirs := s.weighFollows(edges)
	printTable([]string{"edges", "Redoubt", "the recipe"}, [][]string{{strconv.Itoa(len(edges)), figure(ours), figure(theirs)}})
	if !s.alone {
		s.report.atMost("Redis memory of "+name+", against the recipe", ours/theirs, 0.4, "×")
	}
}
