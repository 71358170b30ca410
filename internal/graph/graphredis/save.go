package graphredis

import (
	"context"
	"hash/maphash"
	"slices"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/graph/follow"
)

// HasKeys reports whether Redis has any key of a graph of this name.
func (g *Graph) HasKeys(ctx context.Context) (bool, error) {
	return g.Client.Any(ctx, g.pattern())
}

// eachUser visits everyone who has a head throughout, one at a time, without holding
// their ids. While Redis shrinks its table of keys, it may visit a few twice.
func (g *Graph) eachUser(ctx context.Context, visit func(follow.User, follow.View) error) error {
	var mu sync.Mutex
	err := g.Client.Scan(ctx, g.pattern(), func(_ redis.UniversalClient, names []string) error {
		mu.Lock()
		defer mu.Unlock()
		return g.eachView(ctx, usersAmong(names), visit)
	})
	if err == nil {
		_, err = g.inspect(ctx, keys.state) // A lost shard must not pass for an empty one.
	}
	return err
}

func usersAmong(names []string) (users []follow.User) {
	for _, name := range names {
		if _, id, isHead := splitKey(name); isHead {
			if u, err := follow.ParseUser(id); err == nil {
				users = append(users, u)
			}
		}
	}
	return users
}

// Followees visits each user's whole list of followees, which is the truth about every
// edge, whatever the outboxes hold. It fails if part of one has been lost.
func (g *Graph) Followees(ctx context.Context, visit func(follow.User, follow.List) error) error {
	seed := maphash.MakeSeed()
	following, named := newUserBits(seed), newUserBits(seed)
	err := g.eachUser(ctx, func(u follow.User, v follow.View) error {
		list, err := g.wholeFollowing(ctx, u, v)
		if err == nil && list != "" {
			following.add(u)
			err = visit(u, list)
		}
		if err != nil {
			return err
		}
		return g.eachFollower(ctx, u, v, func(e follow.Edge) error { named.add(e.Follower); return nil })
	})
	if err != nil || !named.remove(following) {
		return err
	}
	// A lost head leaves no trace but its user's name among others' followers.
	return g.eachUser(ctx, func(u follow.User, v follow.View) error {
		return g.eachFollower(ctx, u, v, func(e follow.Edge) error {
			if !named.has(e.Follower) {
				return nil
			}
			return g.checkNotOrphan(ctx, e)
		})
	})
}

func (g *Graph) eachFollower(ctx context.Context, u follow.User, v follow.View, visit func(follow.Edge) error) error {
	return v.Walk(ctx, g, u, follow.Followers, follow.Newest, follow.All, func(run follow.List) error {
		for r := range run.All() {
			if err := visit(follow.EdgeOf(follow.KindFollow, u, follow.Followers, r)); err != nil {
				return err
			}
		}
		return nil
	})
}

// wholeFollowing takes a list whose length is not its count for one that changed during
// the walk, unless two walks in a row find the same.
func (g *Graph) wholeFollowing(ctx context.Context, u follow.User, v follow.View) (follow.List, error) {
	const mostWalks = 3
	var last follow.List
	for walks, lastCount := 1, -1; ; walks++ {
		list, err := v.Read(ctx, g, u, follow.Following, follow.Newest, follow.All)
		n, _ := list.Count()
		switch count := v.Counts[follow.Following]; {
		case err != nil || n == count:
			return list, err
		case list == last && count == lastCount:
			return "", g.damaged(u)
		case walks == mostWalks:
			return list, nil
		}
		last, lastCount = list, v.Counts[follow.Following]
		views, err := g.View(ctx, follow.KindFollow, u)
		if err != nil {
			return "", err
		}
		v = views[0]
	}
}

// checkNotOrphan fails if only the followee has an edge, and neither an unfollow on its
// way nor a rollback explains that.
func (g *Graph) checkNotOrphan(ctx context.Context, e follow.Edge) error {
	const looks = 3
	for look := 1; ; look++ {
		side, lone, err := loneHalf(ctx, g, e)
		if err != nil || !lone || side != follow.Followers {
			return err
		} else if look == looks {
			break
		} else if err := g.Drain(ctx); err != nil {
			return err
		}
	}
	if status, err := g.Status(ctx); err != nil || status.NeedsRepair {
		return err
	}
	return g.damaged(e.Follower)
}

// userBits is a set of users in fixed memory, which takes some others for members.
type userBits struct {
	seed  maphash.Seed
	words []uint64
}

func newUserBits(seed maphash.Seed) userBits { return userBits{seed, make([]uint64, 1<<20)} }

func (b userBits) locate(u follow.User) (word *uint64, bit uint64) {
	hash := maphash.Comparable(b.seed, u)
	return &b.words[hash/64%uint64(len(b.words))], 1 << (hash % 64)
}

func (b userBits) add(u follow.User) {
	word, bit := b.locate(u)
	*word |= bit
}

func (b userBits) has(u follow.User) bool {
	word, bit := b.locate(u)
	return *word&bit != 0
}

// remove reports whether any member is left.
func (b userBits) remove(others userBits) bool {
	for i, word := range others.words {
		b.words[i] &^= word
	}
	return slices.ContainsFunc(b.words, func(word uint64) bool { return word != 0 })
}
