package main

import (
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

// addToSet puts a file's lines, unparsed, in a new set: a thousand to a SADD, and
// fifty of those to a pipeline.
func (s *session) addToSet(path string) (key string) {
	const perCommand, perPipeline = 1000, 50
	text, err := os.ReadFile(path)
	s.check(err)
	key = s.prefix + ":set"
	pipe := s.monitor.Pipeline()
	members := make([]any, 0, perCommand)
	for line := range strings.Lines(string(text)) {
		if len(members) == perCommand {
			pipe.SAdd(s.ctx, key, members...)
			members = members[:0]
		}
		members = append(members, strings.TrimSuffix(line, "\n"))
		if pipe.Len() == perPipeline {
			_, err = pipe.Exec(s.ctx)
			s.check(err)
		}
	}
	pipe.SAdd(s.ctx, key, members...)
	_, err = pipe.Exec(s.ctx)
	s.check(err)
	return key
}

func importFeed(s *session) {
	f := s.newFeed(1, publicIPv4)
	printTitle("Importing a file of %v", f)
	var ours, again, peer []time.Duration
	for range s.rounds {
		s.scoped(func() {
			list := s.newList(blocklist.Options{})
			runtime.GC()
			ours = append(ours, timed(func() { s.fill(list, f) }))
			again = append(again, timed(func() { s.importFile(list, f.path, feedOptions) }))
			s.checkAnswers(list, s.mirror(list), f)
		})
		if s.alone {
			continue
		}
		runtime.GC()
		var set string
		peer = append(peer, timed(func() { set = s.addToSet(f.path) }))
		if n := s.monitor.SCard(s.ctx, set).Val(); int(n) != len(f.addresses)+len(f.ranges) {
			s.Fatalf("bench: SADD of %v left %d members", f, n)
		}
		s.removeKeys()
	}
	rows := [][]string{{"Redoubt", milliseconds(middle(ours))}, {"  again, renewing every expiry", milliseconds(middle(again))}}
	if !s.alone {
		rows = append(rows, []string{"SADD, pipelined", milliseconds(middle(peer))})
		s.report.atMost("Import, against the time of SADD", ratio(middle(ours), middle(peer)), 5, "×")
	}
	printTable([]string{"", "time"}, rows)
}

func longestListCalls(s *session) {
	f, other := s.newFeed(1, publicIPv4), s.newFeed(2, publicIPv4)
	printTitle("The longest Redis call in SLOWLOG, with %v", f)
	s.Cleanup(s.removeKeys)
	db := s.openLists(blocklist.Options{})
	list, err := db.Create(s.ctx, listName, blocklist.Settings{})
	s.check(err)
	var longest time.Duration
	var rows [][]string
	during := func(what string, do func()) {
		call := s.longestCall(do)
		command := strings.Join(call.Args[:min(len(call.Args), 1)], "")
		longest, rows = max(longest, call.Duration), append(rows, []string{what, milliseconds(call.Duration), command})
	}
	var m *blocklist.Mirror
	during("import", func() { s.fill(list, f) })
	during("loading a mirror", func() { m = s.mirror(list) })
	during("checks, 1,000 at a time", func() { s.checkAnswers(list, m, f) })
	during("bans", func() {
		var revision int64
		for i := range 1000 {
			revision = s.published(list.Ban(s.ctx, changeOf(valueOf(unlisted(i), i%2 == 0))))
		}
		redistest.Eventually(s, "the mirror to catch up", func() bool { return m.Status().Revision >= revision })
	})
	s.check(m.Close())
	during("verify", func() {
		_, err := list.Verify(s.ctx)
		s.check(err)
	})
	during("replacing the feed", func() { s.fill(list, other) })
	during("drop", func() { s.check(db.Drop(s.ctx, listName)) })
	printTable([]string{"during", "longest call", ""}, rows)
	s.report.atMost("Longest Redis call, blocklists", longest.Seconds()*1e3, 10, " ms")
}
