package banledger

import (
	"slices"
	"testing"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

func draftOf(t *testing.T, values ...string) *Draft {
	d := NewDraft()
	for _, value := range values {
		key, err := ban.ParseKey(ban.IP, value)
		if err != nil {
			t.Fatal(err)
		}
		d.Add(ban.Entry{Key: key, Note: &ban.Note{Action: ban.Ban, Source: "feed", Expires: ban.Never}})
	}
	return d
}

func TestARevisionThatWasHalfStoredIsMadeWhole(t *testing.T) {
	first := new(Ledger).Revise(draftOf(t, "192.0.2.0/24", "192.0.2.0", "198.51.100.1", "203.0.113.1"), Origin{}, day)
	remaining := []string{"192.0.2.0", "198.51.100.2", "203.0.113.1"}
	second := first.Revise(draftOf(t, remaining...), Origin{}, day+1)
	for stored := 0; stored <= PageCount; stored += PageCount / 16 {
		half := *first
		half.Stamp = second.Stamp
		copy(half.Pages[:stored], second.Pages[:])
		whole := half.Revise(draftOf(t, remaining...), Origin{}, day+2)

		// Whatever the first attempt stored has the stamp of the second.
		changes := Selection{After: second.Stamp, Terms: func(*Terms) bool { return true }, Key: func(ban.Key) bool { return true }}
		var got []string
		for r := range whole.Banned(changes) {
			got = append(got, "+"+r.Key.Value())
		}
		for r := range whole.Lifted(changes) {
			got = append(got, "-"+r.Key.Value())
		}
		slices.Sort(got)
		if want := []string{"+192.0.2.0", "+198.51.100.2", "-192.0.2.0/24", "-198.51.100.1"}; !slices.Equal(got, want) {
			t.Errorf("with %d pages stored, got %v, want %v", stored, got, want)
		}
	}
}
