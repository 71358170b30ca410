package blocklist_test

import (
	"testing"

	"github.com/redoubt/redoubt/blocklist"
)

// A scan gives a compact set whole, and the test kit fails a call with too many arguments.
func TestAVerificationRemovesThousandsOfStraysAtOnce(t *testing.T) {
	s, _ := alone(t, "")
	s.do("config", "set", "set-max-intset-entries", 10_000)
	list := s.create(blocklist.Settings{PlainSets: true})
	key, pipe := must(list.Info(t.Context())).PlainSets[blocklist.User], s.client.Pipeline()
	for id := range 5000 {
		pipe.SAdd(t.Context(), key, id)
	}
	must(pipe.Exec(t.Context()))
	want(t, "strays", must(list.Verify(t.Context())).SetMembers, 5000)
	want(t, "members", must(s.client.SCard(t.Context(), key).Result()), 0)
}
