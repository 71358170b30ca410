package feeds

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/base/fault"
)

func TestWhereARedirectMayLead(t *testing.T) {
	for route, wanted := range map[string]string{
		"https://a.example/x https://A.example:443/y":                 "any address, with the secret",
		"http://a.example/x http://a.example/y":                       "any address, with the secret",
		"http://a.example/x https://a.example/y":                      "any address",
		"https://a.example/x https://a.example:8443/y":                "any address",
		"https://a.example/x https://cdn.a.example/y":                 "a public address",
		"http://a.example/x https://b.example/y":                      "a public address",
		"https://a.example/x https://b.example/y https://a.example/z": "a public address",
		"https://a.example/x http://a.example/y":                      "nowhere",
		"http://a.example/x https://a.example/y http://a.example/z":   "nowhere",
		"http://a.example/x http://b.example/y":                       "nowhere",
		"http://a.example/x http://a.example@b.example/y":             "nowhere",
		"http://a.example/x ftp://a.example/y":                        "nowhere",
		strings.Repeat("https://a.example/x ", maxRedirects+2):        "nowhere",
	} {
		urls := strings.Fields(route)
		h, err := hop{first: must(url.Parse(urls[0])), url: must(url.Parse(urls[0]))}, error(nil)
		for i := 1; i < len(urls) && err == nil; i++ {
			h, err = h.follow(must(url.Parse(urls[i])))
		}
		got := "any address"
		if h.permit(netip.MustParseAddr("10.0.0.1")) != nil {
			got = "a public address"
		}
		if h.hasSecret() {
			got += ", with the secret"
		}
		if err != nil {
			got = "nowhere"
		}
		want(t, route, got, wanted)
	}
}

func TestWhichAddressesArePublic(t *testing.T) {
	for _, text := range strings.Fields("11.0.0.1 100.128.0.1 ::ffff:11.0.0.1 2a00::1 64:ff9b::11.0.0.1") {
		want(t, text, isPublic(netip.MustParseAddr(text)), true)
	}
	for _, text := range strings.Fields(`0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 127.0.0.2 169.254.0.1 172.16.0.1 192.0.0.1 192.168.0.1 198.18.0.1
		224.0.0.1 255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2001::1 2002:a00:1:: fd00::1 fe80::1%lo fec0::1 ff02::1`) {
		want(t, text, isPublic(netip.MustParseAddr(text)), false)
	}
	wantError(t, hop{}.permit(netip.MustParseAddr("::ffff:169.254.0.1")), fault.ErrInvalid, "link-local")
}

// The names resolve as the test says, and every connection goes to its own server.
func TestRedirectsAreJudgedByTheAddressThatIsDialled(t *testing.T) {
	s := start(t, "")
	server := httptest.NewTLSServer(s)
	defer server.Close()
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	var answers []string
	s.servers[0].Secrets.Getenv = func(string) string { return "the secret" }
	s.servers[0].network = network{
		tls: &tls.Config{RootCAs: roots, ServerName: "example.com"},
		dial: func(ctx context.Context, _ string, permit func(netip.Addr) error) (net.Conn, error) {
			addr := netip.MustParseAddr(answers[0])
			answers = answers[1:]
			if err := permit(addr); err != nil {
				return nil, err
			}
			return new(net.Dialer).DialContext(ctx, "tcp", server.Listener.Addr().String())
		},
	}
	for _, c := range []struct{ to, answers, want string }{
		{"/moved", "10.0.0.1 10.0.0.1", "[secret secret] true"},
		{"https://b.example/moved", "10.0.0.1 11.0.0.1", "[secret none] true"},
		{"https://b.example/moved", "11.0.0.1 10.0.0.1", "[secret] false"},
		{"/moved", "11.0.0.1 127.0.0.1", "[secret] false"},
	} {
		var sent []string
		answers = strings.Fields(c.answers)
		s.answer(func(w http.ResponseWriter, r *http.Request) {
			sent = append(sent, map[bool]string{true: "secret", false: "none"}[r.Header.Get("Key")+r.Header.Get("Authorization")+r.Referer() != ""])
			if r.URL.Path == "/moved" {
				file(addresses(0, 20))(w, r)
			} else {
				http.Redirect(w, r, c.to, http.StatusFound)
			}
		})
		_, err := s.subscribe(func(r *Subscribing) {
			r.URL, r.Header, r.HeaderEnv = "https://me:password@a.example/feed", "Key", "REDOUBT_SECRET_FEED"
		})
		want(t, fmt.Sprintf("%s at %s (%v)", c.to, c.answers, err), fmt.Sprint(sent, err == nil), c.want)
	}
}

func TestARedirectGoesThroughTheProxy(t *testing.T) {
	s := start(t, "")
	var tunnels []string
	s.answer(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodConnect {
			tunnels = append(tunnels, r.Host)
		}
		http.Redirect(w, r, "https://b.example/moved", http.StatusFound)
	})
	proxy := must(url.Parse(s.url))
	for _, c := range []struct{ addr, tunnels string }{{"10.0.0.1", "[]"}, {"11.0.0.1", "[b.example:443]"}} {
		s.servers[0].network = network{
			proxy: http.ProxyURL(proxy),
			dial: func(ctx context.Context, hostPort string, permit func(netip.Addr) error) (net.Conn, error) {
				if hostPort != proxy.Host {
					return nil, errors.New("it was dialled directly")
				}
				return dialPermitted(ctx, hostPort, permit)
			},
			resolve: func(context.Context, string, string) ([]netip.Addr, error) {
				return []netip.Addr{netip.MustParseAddr("11.0.0.2"), netip.MustParseAddr(c.addr)}, nil
			},
		}
		_, err := s.subscribe(func(r *Subscribing) { r.URL = "http://a.example/feed" })
		want(t, fmt.Sprintf("tunnels to %s (%v)", c.addr, err), fmt.Sprint(tunnels), c.tunnels)
	}
}

func TestTheDiallerRefusesARedirectToLoopback(t *testing.T) {
	s := start(t, "")
	inside := httptest.NewUnstartedServer(nil)
	inside.Config.ConnState = func(net.Conn, http.ConnState) { t.Error("the redirect was dialled") }
	inside.StartTLS()
	defer inside.Close()
	s.answer(http.RedirectHandler(inside.URL, http.StatusFound).ServeHTTP)
	byName := func(r *Subscribing) { r.URL = strings.Replace(s.url, "127.0.0.1", "localhost", 1) }
	wantError(t, errorOf(s.subscribe(byName)), fault.ErrInvalid, "not at a public address")
}
