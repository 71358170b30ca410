package formats_test

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/blocklist/banredis"
)

// feed returns an import that makes count users, from first on, the entries of its source.
func (s *site) feed(list string, first, count int, progress func(done, total int)) *blocklist.Import {
	im := s.lists.List(list).Import(blocklist.ImportOptions{Source: "feed", Replace: true, Force: true, Progress: progress})
	for id := first; id < first+count; id++ {
		s.check(im.Add(blocklist.Entry{Kind: blocklist.User, Value: fmt.Sprint(id)}))
	}
	return im
}

var repeatedBan = blocklist.Change{Kind: blocklist.Device, Value: "banned once", ID: "the request"}

// banOnce leaves a ban that was lifted, and that its id must not bring back.
func (s *site) banOnce(list string) {
	must(s.lists.List(list).Ban(s.Context(), repeatedBan))
	must(s.lists.List(list).Remove(s.Context(), blocklist.Change{Kind: repeatedBan.Kind, Value: repeatedBan.Value}))
}

func (s *site) repeatBan(list string) {
	if outcome := must(s.lists.List(list).Ban(s.Context(), repeatedBan)); !outcome.Repeated {
		s.Errorf("list %s applied a change again: %+v", list, outcome)
	}
}

// fillHistory leaves what a list keeps of its past.
func (s *site) fillHistory() {
	ctx := s.Context()
	trimmed := must(s.lists.Create(ctx, "trimmed", blocklist.Settings{}))
	for round := 0; round == 0 || must(s.Redis.XLen(ctx, s.keys("block:{trimmed}:feed")[0]).Result()) == int64(round); round++ {
		im := trimmed.Import(blocklist.ImportOptions{})
		for n := range 50 { // Long texts fill the feed with few changes.
			s.check(im.Add(blocklist.Entry{Kind: blocklist.Device, Value: fmt.Sprintf("%0250d", n), Reason: fmt.Sprintf("%0250d%0250d", round, n)}))
		}
		must(im.Commit(ctx))
	}

	// This list has the name of one that was dropped, an expired entry, and drift.
	must(s.lists.Create(ctx, "second", blocklist.Settings{}))
	s.check(s.lists.Drop(ctx, "second"))
	second := must(s.lists.Create(ctx, "second", blocklist.Settings{PlainSets: true}))
	must(s.earlier(time.Hour).feed("second", 1, 3, nil).Commit(ctx))
	must(s.Redis.SAdd(ctx, must(second.Info(ctx)).PlainSets[blocklist.User], "stray").Result())
	must(second.Verify(ctx))
	s.banOnce("second")
	must(s.lists.Create(ctx, "expired", blocklist.Settings{}))
	must(s.earlier(time.Hour).lists.List("expired").Ban(ctx, blocklist.Change{Kind: blocklist.IP, Value: "192.0.2.1", For: time.Minute}))

	must(s.lists.Create(ctx, "dropped", blocklist.Settings{}))
	s.check(s.lists.Drop(ctx, "dropped"))
}

func (s *site) readHistory(c content) {
	ctx := s.Context()
	s.repeatBan("second")
	info := must(s.lists.List("second").Info(ctx))
	c.add(records, "verification", fmt.Sprint(info.Verified.UTC(), " drift=", info.Drift))
	catalog := banredis.Catalog{Client: &redisx.Client{Redis: s.Redis}, Prefix: s.Prefix}
	c.add(records, "refreshes", fmt.Sprint(must(catalog.Refreshes(ctx, "second"))))
}

// cutListsShort has a list for each job that a process can die in.
func (s *site) cutListsShort() {
	ctx := s.Context()
	for _, name := range []string{"staged", "published", "splitting", "dropping"} {
		must(s.lists.Create(ctx, name, blocklist.Settings{}))
		must(s.feed(name, 1, 110, nil).Commit(ctx))
	}
	marker := func(list, field string) string { return s.field("block:{"+list+"}:list", field) }
	s.cutShort("an import staged", func() bool { return len(s.keys("block:{staged}:s:*")) > 0 && marker("staged", "published") != "1" },
		func(p *site) { _, _ = p.feed("staged", 60, 120, nil).Commit(ctx) })
	s.cutShort("an import published", func() bool { return marker("published", "published") == "1" },
		func(p *site) { _, _ = p.feed("published", 60, 120, nil).Commit(ctx) })
	s.cutShort("pages partly split", func() bool {
		return marker("splitting", "level") != marker("splitting", "next") && marker("splitting", "frontier") != "0"
	}, func(p *site) { _, _ = p.feed("splitting", 1, 40_000, nil).Commit(ctx) })
	s.cutShort("a list partly dropped", func() bool {
		return marker("dropping", "state") == "dropped" && len(s.keys("block:{dropping}:p:*")) > 0
	}, func(p *site) { _ = p.lists.Drop(ctx, "dropping") })
}

func (s *site) resumeLists(content) {
	if err := s.lists.Drop(s.Context(), "dropping"); !errors.Is(err, blocklist.ErrNotFound) {
		s.Errorf("dropping a list again gives %v", err)
	}
	if left := s.keys("block:{dropping}:p:*"); len(left) > 0 {
		s.Errorf("the drop left %s", strings.Join(left, " "))
	}
}

// expectNewPages wants a list to have only pages of version 2, under a marker that the first release refuses.
func (s *site) expectNewPages(list string) {
	if format := s.field("block:{"+list+"}:list", "format"); format != "2" {
		s.Errorf("list %s has format %q", list, format)
	}
	for _, key := range s.keys("block:{" + list + "}:p:*") {
		if version := must(s.Redis.Get(s.Context(), key).Result())[0]; version != 2 {
			s.Errorf("%s has version %d", key, version)
		}
	}
}
