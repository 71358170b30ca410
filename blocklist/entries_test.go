package blocklist_test

import (
	"testing"

	"github.com/redoubt/redoubt/blocklist"
)

func TestASearchForABadAddressIsRefused(t *testing.T) {
	s, _ := alone(t, "")
	list := s.create(blocklist.Settings{})
	must(list.Ban(t.Context(), blocklist.Change{Kind: blocklist.IP, Value: "203.0.113.77", Reason: "2026-03-01 12:00:00-13:00:00 GET /a v1.2.3-beta"}))
	for _, text := range []string{
		"203.0.113.70-80", "203.0.113.77/33", "203.0.113.80-203.0.113.70", "203.0.113.70 – 203.0.113.80", "203.0.113.777", "203.0.113.*",
		"203.0.113/24", "203.0.113.77:443", "203.0.113.77/", "203.0.113.0/255.255.255.0", "2001:db8::/129", "2001:db8::1-9",
	} {
		wantError(t, errorOf(list.Entries(t.Context(), blocklist.Query{Filter: blocklist.Filter{Search: text}})), blocklist.ErrInvalid)
		want(t, "users like "+text, size(t, list, blocklist.Filter{Kind: blocklist.User, Search: text}), 0)
	}
	for _, text := range []string{"203.0.113.", "0.113.77", "2026-03", "12:00:00-13", "GET /a", "1.2.3-beta", "203.0.113.7/8"} {
		want(t, text, size(t, list, blocklist.Filter{Search: text}), 1)
	}
}
