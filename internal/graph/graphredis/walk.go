package graphredis

import (
	"context"
	"slices"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/graph/follow"
)

// eachUser visits, once each, everyone who has an edge throughout, without holding their
// ids. It gives a bucket that cannot be read to lost, and goes on if that returns nil.
func (g *Graph) eachUser(ctx context.Context, lost func(*shard, bucket) error, visit func(follow.User, stored) error) error {
	for _, s := range g.shards {
		err := s.eachBucket(ctx, func(buckets []bucket) (err error) {
			var large []follow.User
			for _, b := range buckets {
				valid := eachEntry(b.text, func(u follow.User, entry string) {
					if len(entry) == len(u) {
						large = append(large, u)
					} else if err == nil {
						err = visit(u, stored{entry: entry})
					}
				})
				if !valid && err == nil {
					err = lost(s, b)
				}
			}
			for some := range slices.Chunk(large, 4*headsPerCall) {
				if err == nil {
					err = g.fetch(ctx, some, func(_ int, l *lookup) error { return visit(l.user, l.stored) })
				}
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// HasKeys reports whether Redis has any key of a graph of this name.
func (g *Graph) HasKeys(ctx context.Context) (bool, error) {
	return g.Client.Any(ctx, g.pattern())
}

// eachKey visits the names of the shards' keys, some at a time, and may visit one twice.
func (g *Graph) eachKey(ctx context.Context, visit func(s *shard, names []string) error) error {
	var mu sync.Mutex
	return g.Client.Scan(ctx, g.pattern(), func(_ redis.UniversalClient, found []string) error {
		mu.Lock()
		defer mu.Unlock()
		byShard := map[keys][]string{}
		for _, key := range found {
			k, name := splitKey(key)
			byShard[k] = append(byShard[k], name)
		}
		for _, s := range g.shards {
			for names := range slices.Chunk(byShard[s.keys], 500) {
				if err := visit(s, names); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// headOwners returns the users of the heads among some keys. strays is the heads that name nobody.
func (s *shard) headOwners(ctx context.Context, names []string) (users []follow.User, strays []string, _ error) {
	var heads []string
	for _, name := range names {
		if isHead(name) {
			heads = append(heads, string(s.keys)+name)
		}
	}
	reply, err := s.ask(ctx, headersScript, heads, headerMost)
	if err != nil {
		return nil, nil, err
	}
	for i, header := range reply[1:] {
		if u, _, _ := s.parseHeader(header, reply[0]); u != "" {
			users = append(users, u)
		} else if header != "" {
			strays = append(strays, heads[i])
		}
	}
	return users, strays, nil
}

// unlink deletes some of the shard's keys.
func (s *shard) unlink(ctx context.Context, keys []string) error {
	if len(keys) == 0 {
		return nil
	}
	var pairs []string
	for _, key := range keys {
		pairs = append(pairs, key, key)
	}
	_, err := s.ask(ctx, orphansScript, pairs)
	return err
}

// Followees visits each user's whole list of each kind of edge that they have made. That is the
// truth about every edge, whatever the outboxes hold. It fails if part of one has been lost.
func (g *Graph) Followees(ctx context.Context, visit func(follow.Kind, follow.User, follow.List) error) error {
	lost := func(*shard, bucket) error { return g.lostUsers() }
	err := g.eachUser(ctx, lost, func(u follow.User, found stored) error {
		h, err := g.parseHead(u, found, "")
		for kind := follow.Kinds; kind > 0 && err == nil; kind-- {
			var list follow.List
			list, err = g.checkedList(ctx, u, &h, kind-1)
			if err == nil && list != "" {
				err = visit(kind-1, u, list)
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	states, err := g.inspect(ctx, keys.state)
	if err == nil && slices.ContainsFunc(states, func(state map[string]string) bool { return state[fieldMend] != "" }) {
		return g.lostUsers()
	}
	return err
}

// checkedList is made. It takes a list whose length is not its count for one that changed during
// the walk, unless two walks in a row find the same.
func (g *Graph) checkedList(ctx context.Context, u follow.User, h *head, kind follow.Kind) (follow.List, error) {
	const mostWalks = 3
	var last follow.List
	for walks, lastCount := 1, -1; ; walks++ {
		list, err := g.made(ctx, u, h, kind)
		n, _ := list.Count()
		count := h.sides[sideOf(kind, follow.Following)].count
		switch {
		case err != nil || n == count:
			return list, err
		case list == last && count == lastCount:
			return "", g.damaged(u)
		case walks == mostWalks:
			return list, nil
		}
		last, lastCount = list, count
		_, *h, err = g.headOf(ctx, u)
		if err != nil {
			return "", err
		}
	}
}

// Edges visits every edge of every kind, a user at a time.
func (g *Graph) Edges(ctx context.Context, visit func(follow.Edge) error) error {
	return g.Followees(ctx, func(kind follow.Kind, u follow.User, list follow.List) error {
		for r := range list.All() {
			if err := visit(follow.EdgeOf(kind, u, follow.Following, r)); err != nil {
				return err
			}
		}
		return nil
	})
}
