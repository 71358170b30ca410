package listfile

import (
	"fmt"
	"net/netip"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

type reserved struct {
	key ban.Key
	use string
}

func reserve(prefix, use string) reserved {
	return reserved{ban.PrefixKey(netip.MustParsePrefix(prefix)), use}
}

var private = []reserved{
	reserve("10.0.0.0/8", "private"),
	reserve("172.16.0.0/12", "private"),
	reserve("192.168.0.0/16", "private"),
	reserve("fc00::/7", "private"),
	reserve("127.0.0.0/8", "loopback"),
	reserve("::1/128", "loopback"),
	reserve("169.254.0.0/16", "link-local"),
	reserve("fe80::/10", "link-local"),
	reserve("100.64.0.0/10", "carrier-grade NAT"),
	reserve("0.0.0.0/8", "unspecified"),
	reserve("::/128", "unspecified"),
}

// Lockout says why a ban of key could shut a site's own machines out, or returns
// "" if it is harmless.
func Lockout(key ban.Key, protected []netip.Prefix) (why string) {
	if key.Kind() != ban.IP {
		return ""
	}
	for _, r := range private {
		if key.Overlaps(r.key) {
			return r.explain(key)
		}
	}
	for _, prefix := range protected {
		if prefix.IsValid() && key.Overlaps(ban.PrefixKey(prefix)) {
			return reserved{ban.PrefixKey(prefix), "protected"}.explain(key)
		}
	}
	return ""
}

func (r reserved) explain(key ban.Key) string {
	return fmt.Sprintf("%s overlaps the %s range %s", key.Value(), r.use, r.key.Value())
}

// guard is [Lockout] for many keys: most are cleared by their first byte.
type guard struct {
	protected []netip.Prefix
	suspect   [256]bool
}

func newGuard(protected []netip.Prefix) *guard {
	g := &guard{protected: protected}
	for _, r := range private {
		g.watch(r.key)
	}
	for _, prefix := range protected {
		if prefix.IsValid() {
			g.watch(ban.PrefixKey(prefix))
		}
	}
	return g
}

func (g *guard) watch(key ban.Key) {
	first, last := key.Bounds()
	for b := int(first.AsSlice()[0]); b <= int(last.AsSlice()[0]); b++ {
		g.suspect[b] = true
	}
}

func (g *guard) lockout(key ban.Key) string {
	if !key.IsRange() && !g.suspect[key[1]] {
		return ""
	}
	return Lockout(key, g.protected)
}
