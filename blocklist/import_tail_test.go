package blocklist_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

// linesOf returns a line for each of some addresses.
func linesOf(from, until int) (lines []string) {
	for i := from; i < until; i++ {
		lines = append(lines, address(i)+"\n")
	}
	return lines
}

// importFiles reads each file in a new import.
func importFiles(t *testing.T, list *blocklist.List, options importOptions, files ...[]string) error {
	im := list.Import(options)
	for _, lines := range files {
		_ = im.ReadFile("feed.txt", strings.NewReader(strings.Join(lines, "")), fileOptions{}) // Commit reports it.
	}
	return errorOf(im.Commit(t.Context()))
}

const tailIsGone = "ended last time are gone"

var replacing, forcing = importOptions{Replace: true}, importOptions{Replace: true, Force: true}

func TestAChurningFeedThatIsCutAtALineEnd(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		list, random, feed := s.create(blocklist.Settings{}), rand.New(rand.NewPCG(1, 2)), linesOf(0, 1200)
		wantError(t, importFiles(t, list, importOptions{}, feed), nil)
		wantError(t, importFiles(t, list, importOptions{}, linesOf(9000, 9020)), nil)
		for day := 1; day <= 4; day++ {
			for _, added := range linesOf(1000+1000*day, 1000+1000*day+240) {
				gone := random.IntN(len(feed))
				feed = slices.Insert(slices.Delete(feed, gone, gone+1), random.IntN(len(feed)), added)
			}
			// One of the last entries has moved up, and so outlives a cut.
			last := len(feed) - 3
			feed[0], feed[last] = feed[last], feed[0]
			for _, lost := range []int{30, 100, 360} {
				wantRefusal(t, importFiles(t, s.list(), replacing, feed[:len(feed)-lost]), tailIsGone)
			}
			if day%2 == 0 {
				random.Shuffle(len(feed), func(i, j int) { feed[i], feed[j] = feed[j], feed[i] })
			}
			wantError(t, importFiles(t, list, replacing, feed), nil)
		}
	})
}

func TestLinesThatAreDeletedByHand(t *testing.T) {
	s, _ := alone(t, "")
	list := s.create(blocklist.Settings{})
	for _, lines := range []int{1200, 1199, 1189} {
		wantError(t, importFiles(t, list, replacing, linesOf(0, lines)), nil)
	}
	// That these were meant says nothing of the next.
	for _, lines := range []int{1150, 300} {
		wantRefusal(t, importFiles(t, list, replacing, linesOf(0, lines)), "--force")
		wantError(t, importFiles(t, list, forcing, linesOf(0, lines)), nil)
	}
	wantError(t, importFiles(t, list, replacing, linesOf(0, 220)), nil)

	wantError(t, importFiles(t, list, replacing, linesOf(0, 1000), linesOf(1000, 1100), linesOf(1100, 1150)), nil)
	wantRefusal(t, importFiles(t, list, replacing, linesOf(0, 980), linesOf(1000, 1100), linesOf(1100, 1150)), tailIsGone)
	wantError(t, importFiles(t, list, replacing, linesOf(0, 1000), linesOf(1000, 1100)), nil)
	must(list.RemoveSource(t.Context(), blocklist.SourceRemoval{Source: "import"}))
	want(t, "keys of tails", len(s.keys("tails")), 0)
}

func TestAFeedWhoseOldestFallOffItsEndIsForcedOnce(t *testing.T) {
	s, _ := alone(t, "")
	list, oldest := s.create(blocklist.Settings{}), 0
	after := func(added int) []string {
		oldest += added
		feed := linesOf(oldest, oldest+1200)
		slices.Reverse(feed)
		return feed
	}
	wantError(t, importFiles(t, list, replacing, after(0)), nil)
	wantRefusal(t, importFiles(t, list, replacing, after(40)), tailIsGone)
	wantError(t, importFiles(t, list, forcing, after(0)), nil)
	for _, added := range []int{40, 2, 3, 200} {
		s.clock.pass(20 * 24 * time.Hour)
		wantError(t, importFiles(t, list, replacing, after(added)), nil)
	}
	wantRefusal(t, importFiles(t, list, replacing, after(10)[:700]), "nothing shows that it is all there")
	s.clock.pass(31 * 24 * time.Hour)
	wantRefusal(t, importFiles(t, list, replacing, after(40)), tailIsGone)
}

func TestAFeedWhoseEndIsRewrittenIsWhole(t *testing.T) {
	s, _ := alone(t, "")
	list, kept := s.create(blocklist.Settings{}), linesOf(0, 1900)
	wantError(t, importFiles(t, list, replacing, linesOf(0, 2000)), nil)
	// A filter ends the half of a line that a cut has left, which then looks like a new entry.
	wantRefusal(t, importFiles(t, list, replacing, slices.Concat(kept, linesOf(5000, 5001))), tailIsGone)
	wantError(t, importFiles(t, list, replacing, slices.Concat(kept, linesOf(5000, 5100))), nil)
	wantError(t, importFiles(t, list, replacing, slices.Concat(kept, linesOf(6000, 6005))), nil)
}
