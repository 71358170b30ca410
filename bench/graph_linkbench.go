package main

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

const (
	linkClients, linkUsers, linkFollows = 32, 10_000, 100
	linkOperations                      = 100_000
)

// zipf picks ranks from 0, each as often as (rank+1)^-exponent. The standard
// library's takes no exponent below 1.
type zipf []float64

func newZipf(n int, exponent float64) zipf {
	upTo, sum := make(zipf, n), 0.0
	for rank := range upTo {
		sum += math.Pow(float64(rank+1), -exponent)
		upTo[rank] = sum
	}
	return upTo
}

func (z zipf) pick(r *rand.Rand) int {
	rank, _ := slices.BinarySearch(z, r.Float64()*z[len(z)-1])
	return rank
}

// linkMix is LinkBench's link operations. Its id1 is an account, and its links are
// that account's followers.
type linkMix struct {
	random        *rand.Rand
	users         []string
	followers     map[string][]string
	reads, writes zipf
}

// next returns an operation, and notes what it will change.
func (m *linkMix) next() func(followStore) {
	read, written := m.users[m.reads.pick(m.random)], m.users[m.writes.pick(m.random)]
	other, followers := m.users[m.random.IntN(len(m.users))], m.followers[written]
	switch share := m.random.Float64() * 99.9; {
	case share < 66.6:
		return func(store followStore) { store.newestFollowers(read) }
	case share < 66.6+6.4:
		return func(store followStore) { store.counts(read) }
	case share < 66.6+6.4+0.7:
		return func(store followStore) { store.follows(other, read) }
	case other == written:
		return m.next()
	case share < 66.6+6.4+0.7+11.8 || len(followers) == 0:
		m.followers[written] = append(followers, other)
		return func(store followStore) { store.follow(other, written) }
	case share < 66.6+6.4+0.7+11.8+10.5: // A follow has no payload to update, so this repeats one.
		follower := followers[m.random.IntN(len(followers))]
		return func(store followStore) { store.follow(follower, written) }
	}
	i := m.random.IntN(len(followers))
	follower := followers[i]
	m.followers[written] = slices.Delete(followers, i, i+1)
	return func(store followStore) { store.unfollow(follower, written) }
}

func runOperations(store followStore, operations []func(followStore)) time.Duration {
	return timed(func() {
		var clients sync.WaitGroup
		for share := range slices.Chunk(operations, len(operations)/linkClients) {
			clients.Go(func() {
				for _, do := range share {
					do(store)
				}
			})
		}
		clients.Wait()
	})
}

func runLinkMix(s *session) {
	printTitle("LinkBench's link mix from %d clients, on %d users who follow %d each", linkClients, linkUsers, linkFollows)
	r := rand.New(rand.NewPCG(1, 0))
	mix := linkMix{r, randomIDs(r, linkUsers), map[string][]string{}, newZipf(linkUsers, 0.8), newZipf(linkUsers, 0.741)}
	edges := randomFollows(r, mix.users, mix.users, linkFollows)
	for _, e := range edges {
		mix.followers[e.followee] = append(mix.followers[e.followee], e.follower)
	}
	names, stores := []string{"Redoubt"}, []followStore{s.newGraph()}
	if !s.alone {
		names, stores = append(names, "The recipe", "MariaDB alone"), append(stores, s.newRecipe(), s.newTables())
	}
	for _, store := range stores {
		store.load(edges)
		s.checkFollowers(store, edges, mix.users[0])
	}
	// The stores take turns at the same operations. The first round only warms them.
	times := make([][]time.Duration, len(stores))
	for range 1 + s.rounds {
		operations := make([]func(followStore), linkOperations)
		for i := range operations {
			operations[i] = mix.next()
		}
		for i, store := range stores {
			times[i] = append(times[i], runOperations(store, operations))
		}
	}
	var rows [][]string
	var rates []float64
	for i, name := range names {
		rates = append(rates, linkOperations/middle(times[i][1:]).Seconds())
		rows = append(rows, []string{name, figure(rates[i])})
	}
	printTable([]string{"", "operations/s"}, rows)
	if !s.alone {
		s.report.atLeast("LinkBench's mix, against the recipe", rates[0]/rates[1], 1.3)
		s.report.atLeast("  against MariaDB alone", rates[0]/rates[2], 3)
	}
}
