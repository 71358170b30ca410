package feeds

import (
	"cmp"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
)

const maxRedirects = 10

// hop is one request of a download. Whoever subscribes may name any host, but a feed's server
// must not steer this process to another one inside its network.
type hop struct {
	first, url *url.URL
	redirects  int
	// left is set once a redirect has led to another host.
	left bool
	// publicOnly is set then too, and once the first host has been found at a public address,
	// so that a change of its DNS records cannot lead inside.
	publicOnly bool
}

// follow returns the hop that a redirect leads to.
func (h hop) follow(to *url.URL) (hop, error) {
	next := hop{first: h.first, url: to, redirects: h.redirects + 1}
	next.left = h.left || !strings.EqualFold(to.Hostname(), h.first.Hostname())
	next.publicOnly = h.publicOnly || next.left
	switch {
	case next.redirects > maxRedirects:
		return h, fault.Invalidf("it redirects more than %d times; check the URL", maxRedirects)
	case !isWeb(to):
		return h, fault.Invalidf("it redirects to what is not an http:// or https:// URL; check the URL")
	case to.Scheme != "https" && (next.left || h.url.Scheme == "https"):
		return h, fault.Invalidf("it redirects to %.100q without HTTPS; if you trust that address, give it as the URL", to.Host)
	}
	return next, nil
}

// hasSecret reports whether the request goes to the very origin that the secret is meant for.
func (h hop) hasSecret() bool {
	port := func(u *url.URL) string {
		return cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	}
	return !h.left && h.url.Scheme == h.first.Scheme && port(h.url) == port(h.first)
}

// permit is asked about each address just before it is dialled.
func (h hop) permit(addr netip.Addr) error {
	switch {
	case h.publicOnly && !isPublic(addr):
		return fault.Invalidf("it redirects to %.100q, which is not at a public address; if you trust that one, give it as the URL", h.url.Host)
	case addr.Unmap().IsLinkLocalUnicast():
		return fault.Invalidf("it is at a link-local address, where clouds keep a machine's credentials; serve the feed from another")
	}
	return nil
}

func prefixes(texts ...string) (all []netip.Prefix) {
	for _, text := range texts {
		all = append(all, netip.MustParsePrefix(text))
	}
	return all
}

var (
	// special is what IANA's registries set aside, beyond the private, loopback, link-local and multicast ranges.
	special = prefixes("0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24", "198.18.0.0/15",
		"198.51.100.0/24", "203.0.113.0/24", "240.0.0.0/4", "2001::/23", "2001:db8::/32", "2002::/16", "3fff::/20")
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
)

func isPublic(addr netip.Addr) bool {
	addr = addr.Unmap()
	if nat64.Contains(addr) {
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && (addr.Is4() || globalIPv6.Contains(addr)) &&
		!slices.ContainsFunc(special, func(p netip.Prefix) bool { return p.Contains(addr) })
}
