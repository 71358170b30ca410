package listfile

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// Firewall is a whole file of bans, in a format that another program loads at once.
type Firewall struct {
	// List names the sets, and Now is the Unix millisecond from which terms are counted.
	List string
	Now  int64
	// Bans are addresses and CIDRs, in order and apart.
	Bans []ban.Span
}

var firewalls = map[string]func(Firewall, *bufio.Writer){"nft": Firewall.nft, "ipset": Firewall.ipset, "haproxy": Firewall.haproxy}

// IsFirewall reports whether a format is one for [Firewall.Write].
func IsFirewall(format string) bool { return firewalls[format] != nil }

// Write writes the file.
func (f Firewall) Write(w io.Writer, format string) error {
	out := bufio.NewWriter(w) // It keeps the first error.
	firewalls[format](f, out)
	return out.Flush()
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_]`)

// name leaves room for a suffix in ipset's 31 characters. A name that must be changed gets
// a hash, so that two lists never share a set.
func (f Firewall) name() string {
	const longest = 19
	safe := notInName.ReplaceAllString(f.List, "_")
	if safe != f.List || len(safe) > longest {
		safe = fmt.Sprintf("%.10s_%08x", safe, uint32(xxhash.Sum64String(f.List)))
	}
	return "redoubt_" + safe
}

// seconds returns what is left of a ban, or zero if it is to have no timeout.
func (f Firewall) seconds(b ban.Span, longest int64) int64 {
	if b.Until-f.Now > longest*1000 {
		return 0
	}
	return max((b.Until-f.Now+999)/1000, 1)
}

// nft is one transaction. Single addresses have hash tables of their own, which are much
// quicker to fill than a set of intervals. The table is kept, with any chains of the user's.
func (f Firewall) nft(out *bufio.Writer) {
	sets := []struct {
		name, kind, match string
		tag               ban.Tag
	}{
		{"addresses4", "ipv4_addr; flags timeout", "ip", ban.TagIPv4},
		{"ranges4", "ipv4_addr; flags interval, timeout", "ip", ban.TagRange4},
		{"addresses6", "ipv6_addr; flags timeout", "ip6", ban.TagIPv6},
		{"ranges6", "ipv6_addr; flags interval, timeout", "ip6", ban.TagRange6},
	}
	table := "inet " + f.name()
	fmt.Fprintf(out, "# Load with: nft -f FILE\ntable %s {\n", table)
	for _, set := range sets {
		fmt.Fprintf(out, "\tset %s { type %s; }\n", set.name, set.kind)
	}
	fmt.Fprintf(out, "\tchain banned { type filter hook prerouting priority -300; }\n}\nflush chain %s banned\n", table)
	for _, set := range sets {
		fmt.Fprintf(out, "flush set %s %s\n", table, set.name)
	}
	// All the rest is one block, so a file that is cut short in it does not parse.
	fmt.Fprintf(out, "table %s {\n", table)
	for _, set := range sets {
		before := fmt.Sprintf("\tset %s { type %s; elements = {\n", set.name, set.kind)
		after := ""
		for _, b := range f.Bans {
			if b.Key.Tag() == set.tag {
				fmt.Fprint(out, before, b.Key.Value(), nftTimeout(f.seconds(b, nftLongest)), ",\n")
				before, after = "", "\t} }\n"
			}
		}
		fmt.Fprint(out, after)
	}
	// Feeds list private and reserved space, and IPv6 does not work without neighbour discovery.
	fmt.Fprint(out, "\tchain banned {\n\t\tiif lo accept\n\t\tip6 hoplimit 255 icmpv6 type { nd-router-advert, nd-neighbor-solicit, nd-neighbor-advert } accept\n")
	for _, set := range sets {
		fmt.Fprintf(out, "\t\t%s saddr @%s counter drop\n", set.match, set.name)
	}
	fmt.Fprint(out, "\t}\n}\n")
}

// The longest timeouts, in seconds. nft's is what a 32-bit kernel can count.
const nftLongest, ipsetLongest = 24 * 24 * 3600, 2_147_483

func nftTimeout(seconds int64) string {
	if seconds == 0 {
		return ""
	}
	return fmt.Sprintf(" timeout %ds", seconds)
}

// ipset fills spare sets and swaps them in at the end. A set that exists must be created
// with the very same options, so those never depend on the list.
func (f Firewall) ipset(out *bufio.Writer) {
	sets := map[string]string{f.name() + "_v4": "inet", f.name() + "_v6": "inet6"}
	names := slices.Sorted(maps.Keys(sets))
	fmt.Fprint(out, "# Load with: ipset restore -file FILE\n")
	for _, name := range names {
		for _, suffix := range []string{"", "~"} {
			fmt.Fprintf(out, "create %s%s hash:net family %s maxelem 67108864 timeout 0 -exist\n", name, suffix, sets[name])
		}
		fmt.Fprintf(out, "flush %s~\n", name)
	}
	for _, b := range f.Bans {
		name := names[1]
		if first, _ := b.Key.Bounds(); first.Is4() {
			name = names[0]
		}
		for _, value := range ipsetValues(b.Key) {
			fmt.Fprintf(out, "add %s~ %s timeout %d\n", name, value, f.seconds(b, ipsetLongest))
		}
	}
	fmt.Fprintf(out, "swap %s~ %[1]s\nswap %s~ %[2]s\ndestroy %[1]s~\ndestroy %[2]s~\n", names[0], names[1])
}

// ipsetValues halves the one IPv4 prefix that a set cannot hold. No ban is all of IPv6.
func ipsetValues(key ban.Key) []string {
	if value := key.Value(); value != "0.0.0.0/0" {
		return []string{value}
	}
	return []string{"0.0.0.0/1", "128.0.0.0/1"}
}

// haproxy is the patterns of an ACL.
func (f Firewall) haproxy(out *bufio.Writer) {
	for _, b := range f.Bans {
		fmt.Fprintln(out, b.Key.Value())
	}
}
