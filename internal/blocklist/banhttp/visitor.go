// Package banhttp is what the library's middleware and the gate share: finding the
// visitor of a request, replying, and the record of requests that could not be judged.
package banhttp

import (
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// Visitor is who sent a request. Zero fields are unknown, and are not checked.
type Visitor struct {
	// IP has no zone, and is never IPv4-mapped.
	IP           netip.Addr
	User, Device string
}

// Options say whose word about a visitor counts.
type Options struct {
	// TrustedProxies may speak for a visitor. With none given, loopback may.
	// A peer on a Unix socket always may.
	TrustedProxies []netip.Prefix
	// UserHeader and DeviceHeader name the headers in which a trusted proxy gives
	// those ids. An empty name is not read.
	UserHeader, DeviceHeader string
	// NoProxy trusts no address, not even loopback.
	NoProxy bool
	// Faults is told of the requests that cannot be judged.
	Faults *Faults
}

var loopback = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}

// Reader finds the visitor of a request. It is safe for concurrent use.
type Reader struct {
	proxies                  []netip.Prefix
	userHeader, deviceHeader string
}

// NewReader prepares o for use on every request.
func NewReader(o Options) *Reader {
	proxies := slices.Clone(o.TrustedProxies)
	for i, proxy := range proxies {
		const mappingBits = 128 - 32
		if proxy.Addr().Is4In6() && proxy.Bits() >= mappingBits {
			proxies[i] = netip.PrefixFrom(proxy.Addr().Unmap(), proxy.Bits()-mappingBits)
		}
	}
	if o.NoProxy {
		proxies = nil
	} else if len(proxies) == 0 {
		proxies = loopback
	}
	return &Reader{proxies, http.CanonicalHeaderKey(o.UserHeader), http.CanonicalHeaderKey(o.DeviceHeader)}
}

// Visitor returns who sent r, and whether the peer is trusted. If it is not, it is itself
// the visitor. If it is, the visitor has no address unless the peer names one.
func (rd *Reader) Visitor(r *http.Request) (v Visitor, trusted bool) {
	peer := parseHop(r.RemoteAddr)
	if !rd.trusts(peer) && (peer.IsValid() || !overUnixSocket(r)) {
		return Visitor{IP: peer}, false
	}
	return Visitor{
		IP:     rd.origin(r.Header["X-Forwarded-For"]),
		User:   lastLine(r.Header, rd.userHeader),
		Device: lastLine(r.Header, rd.deviceHeader),
	}, true
}

// Forwards reports whether a request claims to be made for someone else.
func Forwards(r *http.Request) bool {
	return len(r.Header["X-Forwarded-For"])+len(r.Header["X-Real-Ip"])+len(r.Header["Forwarded"]) > 0
}

// PeerOf names the sender of a request for a log.
func PeerOf(r *http.Request) string {
	if peer := parseHop(r.RemoteAddr); peer.IsValid() {
		return peer.String()
	}
	return "local"
}

// origin walks X-Forwarded-For leftwards from a trusted peer to the first address
// that is not trusted: anything further left is that party's own invention. Junk
// before that is a trusted proxy's, which has then named nobody.
func (rd *Reader) origin(lines []string) (furthest netip.Addr) {
	for _, line := range slices.Backward(lines) {
		for line != "" {
			comma := strings.LastIndexByte(line, ',')
			text := strings.TrimSpace(line[comma+1:])
			line = line[:max(comma, 0)]
			if text == "" {
				continue
			}
			hop := parseHop(text)
			if !rd.trusts(hop) {
				return hop
			}
			furthest = hop
		}
	}
	return furthest
}

func (rd *Reader) trusts(addr netip.Addr) bool {
	return slices.ContainsFunc(rd.proxies, func(proxy netip.Prefix) bool { return proxy.Contains(addr) })
}

// parseHop reads an address with or without port, brackets and zone, and returns
// the zero Addr for junk. It goes by shape because a failed parse allocates.
func parseHop(text string) netip.Addr {
	var addr netip.Addr
	switch bracketed := strings.HasPrefix(text, "["); {
	case bracketed && strings.HasSuffix(text, "]"):
		addr, _ = netip.ParseAddr(text[1 : len(text)-1])
	case bracketed || strings.Count(text, ":") == 1:
		withPort, _ := netip.ParseAddrPort(text)
		addr = withPort.Addr()
	default:
		addr, _ = netip.ParseAddr(text)
	}
	return addr.WithZone("").Unmap()
}

func overUnixSocket(r *http.Request) bool {
	_, ok := r.Context().Value(http.LocalAddrContextKey).(*net.UnixAddr)
	return ok
}

// lastLine prefers the last of a repeated header, since a proxy that adds its own
// line puts it after the visitor's. Commas are part of an id.
func lastLine(header http.Header, name string) string {
	if lines := header[name]; len(lines) > 0 {
		return lines[len(lines)-1]
	}
	return ""
}
