package blocklist_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/sqltest"
)

// story spells a value's history, which it reads an event at a time.
func story(t *testing.T, list *blocklist.List, kind blocklist.Kind, value string) string {
	var events []string
	for q, more := (blocklist.HistoryQuery{Kind: kind, Value: value, Limit: 1}), true; more; more = q.Cursor != "" {
		page := must(list.History(t.Context(), q))
		for _, e := range page.Events {
			if e.Uncertain {
				e.Value = "perhaps"
			}
			events = append(events, fmt.Sprint(e.Revision, " ", e.Action, " ", e.Value))
		}
		q.Cursor = page.Next
	}
	return strings.Join(events, ", ")
}

func TestHistoryFindsRangesAndImports(t *testing.T) {
	forDialects(t, append([]sqlx.Dialect{""}, sqltest.Dialects...), func(t *testing.T, s *site, _ *redistest.Server) {
		ctx, list := t.Context(), s.create(blocklist.Settings{})
		for _, text := range []string{lines("192.0.2.%d", 0, 150), lines("192.0.2.%d", 10, 250) + "198.51.0.0/16\n"} {
			s.clock.pass(time.Minute)
			must(load(t, list, text, importOptions{Source: "feed", Replace: true}, fileOptions{}))
		}
		must(load(t, list, lines("d%d", 0, 150), importOptions{Source: "farms"}, fileOptions{Kind: blocklist.Device}))
		must(list.Ban(ctx, ip("192.0.2.64/26")))
		must(list.Ban(ctx, ip("192.0.2.60-192.0.2.62")))
		must(list.Remove(ctx, ip("192.0.2.64/26")))

		want(t, "in a range and an import", story(t, list, blocklist.IP, "192.0.2.70"), "6 remove 192.0.2.64/26, 4 ban 192.0.2.64/26, 1 ban 192.0.2.70")
		want(t, "in the second import", story(t, list, blocklist.IP, "192.0.2.200"), "2 ban 192.0.2.200")
		want(t, "in an imported range", story(t, list, blocklist.IP, "::ffff:198.51.100.1"), "2 ban 198.51.0.0/16")
		lifted, device := "2 remove 192.0.2.1, 1 ban 192.0.2.1", "3 ban d7"
		if s.database == nil {
			lifted, device = "2 import perhaps, 1 import perhaps", device+", 2 import perhaps, 1 import perhaps"
		}
		want(t, "lifted by an import", story(t, list, blocklist.IP, "192.0.2.1"), lifted)
		want(t, "a device", story(t, list, blocklist.Device, "d7"), device)
		page := must(list.History(ctx, blocklist.HistoryQuery{Kind: blocklist.IP, Value: "192.0.2.200"}))
		want(t, "forgotten, covering and the import's size", [3]int{int(page.Forgotten), len(page.Covering), page.Events[0].Added}, [3]int{0, 1, 101})
	})
}

func TestHistoryOfAnIdInABitmap(t *testing.T) {
	s, _ := alone(t, "")
	list, users := s.create(blocklist.Settings{Structure: blocklist.Bitmap}), fileOptions{Kind: blocklist.User}
	must(load(t, list, lines("%d", 0, 150), importOptions{Reason: "spam"}, users))
	want(t, "the reason", must(list.History(t.Context(), blocklist.HistoryQuery{Kind: blocklist.User, Value: "7"})).Events[0].Reason, "spam")
	must(load(t, list, lines("%d", 150, 300), importOptions{}, users))
	want(t, "with no time to go by", story(t, list, blocklist.User, "7"), "2 import perhaps, 1 import perhaps")
}

func TestHistorySaysWhereItEnds(t *testing.T) {
	s, _ := alone(t, "")
	ctx, list := t.Context(), s.create(blocklist.Settings{})
	must(list.Ban(ctx, ip("192.0.2.0/24")))
	for round := range 20 {
		s.clock.pass(time.Minute)
		im := list.Import(importOptions{})
		for i := range 100 {
			wantError(t, im.Add(blocklist.Entry{Kind: blocklist.IP, Value: address(i), Reason: fmt.Sprintf("%250d%250d", round, i)}), nil)
		}
		must(im.Commit(ctx))
	}
	all := history(t, list, 1000)
	oldest := all[len(all)-1]
	page := must(list.History(ctx, blocklist.HistoryQuery{Kind: blocklist.IP, Value: "192.0.2.1"}))
	if len(page.Events) > 0 || page.Forgotten != oldest.Revision-1 || page.Since != oldest.Created || page.Restored || page.Covering[0].Value != "192.0.2.0/24" {
		t.Fatalf("with the oldest change %+v, the history is %+v", oldest, page)
	}
}
