package demo

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/redoubt/redoubt/graph"
)

// PopularUser is followed by every other numbered user of the demo's graph.
const PopularUser = "demo-0"

// GraphUsers is how many the demo's graph has.
const GraphUsers = 500

func graphUser(n uint64) string { return fmt.Sprintf("demo-%d", n) }

// LoadGraph writes a month of generated follows, and a few blocks, mutes and requests, the same
// each time. It returns their graph: demo or, if the name is someone else's, demo-2 and so on.
func LoadGraph(ctx context.Context, db *graph.DB, now time.Time) (name string, err error) {
	for name = range names("demo") {
		var ours graph.Counts
		ours, err = db.Graph(name).Counts(ctx, PopularUser)
		if err != nil || ours.Followers > 0 {
			break
		}
	}
	if errors.Is(err, graph.ErrNotFound) {
		_, err = db.Create(ctx, name, graph.Settings{})
	}
	if err != nil {
		return "", err
	}
	im := db.Graph(name).Import(graph.ImportOptions{})
	generateFollows(im, now)
	if _, err = im.Commit(ctx); err != nil {
		return "", err
	}
	for _, c := range relations() {
		if _, err := db.Graph(name).Apply(ctx, c); err != nil {
			return "", err
		}
	}
	return name, nil
}

// relations has the popular user block and mute a few. Another user is private, and has
// requests, of which one is the popular user's. Those who are blocked follow nobody.
func relations() []graph.Change {
	const private = "demo-private"
	changes := []graph.Change{graph.NewChange(graph.Private, private, "")}
	for n := range uint64(3) {
		changes = append(changes,
			graph.NewChange(graph.Block, PopularUser, fmt.Sprintf("demo-spammer-%d", n)),
			graph.NewChange(graph.Mute, PopularUser, graphUser(GraphUsers-1-n)),
			graph.NewChange(graph.Follow, graphUser(n), private))
	}
	return changes
}

// generateFollows favours the users with low numbers, as real follows favour a few.
func generateFollows(im *graph.Import, now time.Time) {
	const draws, month = 30, 30 * 24 * time.Hour
	random := rand.New(rand.NewPCG(1, 2))
	popularity := rand.NewZipf(random, 1.1, 2, GraphUsers-1)
	follow := func(follower, followee uint64) {
		if at := now.Add(-time.Duration(random.Int64N(int64(month)))); follower != followee {
			_ = im.Add(graph.Change{Follower: graphUser(follower), Followee: graphUser(followee), At: at}) // Commit returns the error.
		}
	}
	for user := range uint64(GraphUsers) {
		follow(user, 0)
		for range draws {
			follow(user, popularity.Uint64())
		}
	}
}
