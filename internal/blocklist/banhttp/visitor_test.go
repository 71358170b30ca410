package banhttp_test

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"testing"

	"github.com/redoubt/redoubt/internal/blocklist/banhttp"
)

func request(peer string, forwardedFor ...string) *http.Request {
	return &http.Request{RemoteAddr: peer, Header: http.Header{"X-Forwarded-For": forwardedFor}}
}

func prefixes(cidrs ...string) (parsed []netip.Prefix) {
	for _, cidr := range cidrs {
		parsed = append(parsed, netip.MustParsePrefix(cidr))
	}
	return parsed
}

func visitor(reader *banhttp.Reader, r *http.Request) banhttp.Visitor {
	v, _ := reader.Visitor(r)
	return v
}

func TestVisitorsAddress(t *testing.T) {
	const proxy = "10.0.0.1:4000"
	reader := banhttp.NewReader(banhttp.Options{TrustedProxies: prefixes("10.0.0.1/8", "::ffff:172.16.0.0/108", "fe80::/10")})
	for _, c := range []struct {
		name    string
		request *http.Request
		want    string
	}{
		{"untrusted peer", request("192.0.2.1:4000", "192.0.2.9"), "192.0.2.1"},
		{"loopback once others are named", request("127.0.0.1:4000", "192.0.2.9"), "127.0.0.1"},
		{"peer without a port", request("192.0.2.1"), "192.0.2.1"},
		{"unreadable peer", request("pipe", "192.0.2.9"), ""},
		{"no header", request(proxy), ""},
		{"forged hops", request(proxy, "192.0.2.9, 10.0.0.3, 192.0.2.1, 10.0.0.2"), "192.0.2.1"},
		{"several lines", request(proxy, "192.0.2.9", "192.0.2.1,10.0.0.3", "10.0.0.2"), "192.0.2.1"},
		{"empty elements", request(proxy, ",192.0.2.1\t, ,", ""), "192.0.2.1"},
		{"all trusted", request(proxy, "10.0.0.3, 10.0.0.2"), "10.0.0.3"},
		{"junk from the visitor", request(proxy, `unknown, "[, 192.0.2.1`), "192.0.2.1"},
		{"junk from the peer", request(proxy, "192.0.2.9, unknown"), ""},
		{"junk from a further proxy", request(proxy, "192.0.2.9", "unix:, 10.0.0.2"), ""},
		{"port", request(proxy, "192.0.2.1:80"), "192.0.2.1"},
		{"IPv6", request(proxy, "2001:DB8::1:80"), "2001:db8::1:80"},
		{"brackets", request(proxy, "[2001:db8::1]"), "2001:db8::1"},
		{"brackets and port", request(proxy, "[2001:db8::1]:80"), "2001:db8::1"},
		{"zones", request("[fe80::1%eth0]:4000", "2001:db8::1%eth1"), "2001:db8::1"},
		{"mapped addresses", request("[::ffff:10.0.0.1]:4000", "::ffff:192.0.2.1"), "192.0.2.1"},
		{"mapped prefix", request("172.31.0.1:4000", "192.0.2.1, 172.32.0.1"), "172.32.0.1"},
	} {
		want, _ := netip.ParseAddr(c.want)
		if got := visitor(reader, c.request).IP; got != want {
			t.Errorf("%s: got %s, want %s", c.name, got, want)
		}
	}
}

func TestLoopbackIsTrustedByDefault(t *testing.T) {
	reader := banhttp.NewReader(banhttp.Options{})
	for peer, want := range map[string]string{"127.0.0.9:1": "192.0.2.1", "[::1]:1": "192.0.2.1", "10.0.0.1:1": "10.0.0.1"} {
		if got := visitor(reader, request(peer, "192.0.2.1")).IP.String(); got != want {
			t.Errorf("from %s: got %s, want %s", peer, got, want)
		}
	}
}

func TestUnixSocketPeerIsTrusted(t *testing.T) {
	reader := banhttp.NewReader(banhttp.Options{TrustedProxies: prefixes("10.0.0.0/8")})
	ctx := context.WithValue(t.Context(), http.LocalAddrContextKey, &net.UnixAddr{Name: "site.sock", Net: "unix"})
	if got := visitor(reader, request("@", "192.0.2.1").WithContext(ctx)).IP.String(); got != "192.0.2.1" {
		t.Errorf("got %s, want the forwarded address", got)
	}
	if got := visitor(reader, request("@").WithContext(ctx)).IP; got.IsValid() {
		t.Errorf("got %s, want no address", got)
	}
}

func TestUserAndDevice(t *testing.T) {
	named := banhttp.Options{UserHeader: "x-user-id", DeviceHeader: "X-DEVICE-ID"}
	for _, c := range []struct {
		name, peer   string
		options      banhttp.Options
		user, device string
	}{
		{"trusted peer", "127.0.0.1:1", named, "last", "Dev,A"},
		{"untrusted peer", "192.0.2.1:1", named, "", ""},
		{"not configured", "127.0.0.1:1", banhttp.Options{}, "", ""},
	} {
		r := &http.Request{RemoteAddr: c.peer, Header: http.Header{"X-User-Id": {"first", "last"}, "X-Device-Id": {"Dev,A"}}}
		if got := visitor(banhttp.NewReader(c.options), r); got.User != c.user || got.Device != c.device {
			t.Errorf("%s: got %+v, want user %q and device %q", c.name, got, c.user, c.device)
		}
	}
}

func TestReadingAVisitorDoesNotAllocate(t *testing.T) {
	reader := banhttp.NewReader(banhttp.Options{UserHeader: "x-user-id"})
	for _, hops := range []string{"192.0.2.1", "junk, 192.0.2.1:80, 127.0.0.1", "2001:db8::1", "[2001:db8::1]:80"} {
		r := request("[::1]:4000", hops)
		if n := testing.AllocsPerRun(100, func() { reader.Visitor(r) }); n != 0 {
			t.Errorf("%s: %v allocations", hops, n)
		}
	}
}

func FuzzVisitorCannotChangeItsAddress(f *testing.F) {
	f.Add("192.0.2.9", "unknown")
	f.Add(`"[`, "127.0.0.1,,[")
	reader := banhttp.NewReader(banhttp.Options{})
	f.Fuzz(func(t *testing.T, earlierLine, earlierHops string) {
		if got := visitor(reader, request("127.0.0.1:1", earlierLine, earlierHops+", 192.0.2.1")).IP.String(); got != "192.0.2.1" {
			t.Errorf("got %s", got)
		}
		if got := visitor(reader, request("127.0.0.1:1", earlierLine)).IP; got.Is4In6() || got.Zone() != "" {
			t.Errorf("got %s, want a plain address or none", got)
		}
	})
}
