package formats_test

import (
	"fmt"
	"net/netip"
	"path/filepath"

	"github.com/redoubt/redoubt/blocklist"
)

var visitors = []blocklist.Visitor{
	{IP: netip.MustParseAddr("192.0.2.1")}, {IP: netip.MustParseAddr("192.0.2.200")}, {IP: netip.MustParseAddr("198.51.100.7")},
	{IP: netip.MustParseAddr("2001:db8:1::9")}, {User: "3901"}, {User: "3890"}, {Device: "DevA"}, {Device: "lifted"},
}

func (s *site) mirrorOptions() blocklist.MirrorOptions {
	return blocklist.MirrorOptions{Dir: filepath.Join(s.files, "mirrors")}
}

// fillMirror leaves what a gate does: its hits in Redis, and its last good list on disk.
func (s *site) fillMirror() {
	s.fillList("set", blocklist.Settings{}, 5)
	for _, value := range []string{"192.0.2.0/24", "2001:db8:1::9"} { // A saved list goes by the real clock, by which the others have ended.
		must(s.lists.List("set").Ban(s.Context(), blocklist.Change{Kind: blocklist.IP, Value: value}))
	}
	m := must(s.lists.List("set").Mirror(s.Context(), s.mirrorOptions()))
	for _, v := range visitors {
		m.Enforce(s.Context(), v)
	}
	s.check(m.Close())
	s.need("block:{set}:hits", "block:{set}:hits:*")
}

func (s *site) readMirror(c content) {
	blocked := blocklist.SavedChecks(s.mirrorOptions(), s.Prefix)("set")
	for _, v := range visitors {
		c.add(records, "saved list", fmt.Sprint(v.IP, " ", v.User, v.Device, " blocked=", blocked(s.Context(), v)))
	}
	var lines []string
	for _, e := range must(s.lists.List("set").Hits(s.Context(), blocklist.HitsQuery{})).Entries {
		lines = append(lines, fmt.Sprint(e.Value, " ", e.Source, " ", e.Hits.Count, " ", e.Hits.Last.UTC()))
	}
	c.add(records, "hits", sorted(lines)...)
}
