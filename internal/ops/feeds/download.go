package feeds

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
)

// network is how feeds are reached.
type network struct {
	// dial must ask permit about each address before it connects to that.
	dial  func(ctx context.Context, hostPort string, permit func(netip.Addr) error) (net.Conn, error)
	proxy func(*http.Request) (*url.URL, error)
	// resolve is for the hosts that a proxy dials.
	resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
	tls     *tls.Config
}

var internet = network{dial: dialPermitted, proxy: http.ProxyFromEnvironment, resolve: net.DefaultResolver.LookupNetIP}

func dialPermitted(ctx context.Context, hostPort string, permit func(netip.Addr) error) (net.Conn, error) {
	dialer := net.Dialer{Timeout: 30 * time.Second, Control: func(_, resolved string, _ syscall.RawConn) error {
		to, err := netip.ParseAddrPort(resolved)
		return cmp.Or(err, permit(to.Addr()))
	}}
	return dialer.DialContext(ctx, "tcp", hostPort)
}

// version is what tells one download of a feed from the next.
type version struct {
	ETag         string `json:"etag,omitempty"`
	LastModified string `json:"last_modified,omitempty"`
}

func versionOf(h http.Header) version {
	// An ETag may hold any bytes, and JSON would not keep those.
	storable := func(text string) string {
		if len(text) > 256 || slices.ContainsFunc([]byte(text), func(c byte) bool { return c > '~' }) {
			return ""
		}
		return text
	}
	return version{storable(h.Get("ETag")), storable(h.Get("Last-Modified"))}
}

// errNotModified is the outcome of a download whose feed still has the version that was asked about.
var errNotModified = errors.New("the feed is not modified")

// ReadInto gives an import all of a download, or fails. Its errors need [Feed.Redact].
func (f *Feed) ReadInto(ctx context.Context, im *blocklist.Import, options blocklist.FileOptions) error {
	options.Download = &blocklist.Download{}
	_, err := internet.read(ctx, f, version{}, f.String(), im, options)
	return err
}

// read is ReadInto unless the feed is still of the version held. The name is for messages.
func (n network) read(ctx context.Context, f *Feed, held version, name string, im *blocklist.Import, options blocklist.FileOptions) (version, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, f.timeout,
		fault.TryAgainf("the download took over %s; if the feed needs longer, raise --timeout", timetext.FormatDuration(f.timeout)))
	defer cancel()
	response, err := n.get(ctx, f, held)
	if err != nil {
		return version{}, fmt.Errorf("%s: %w (nothing was stored)", name, explain(ctx, "it cannot be reached", err))
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotModified && held != (version{}) {
		return held, errNotModified
	}
	body, whole, err := openBody(ctx, response, f.maxSize)
	if err != nil {
		return version{}, fmt.Errorf("%s: %w (nothing was stored)", name, err)
	}
	options.Download.Whole = whole
	return versionOf(response.Header), im.ReadFile(name, body, options)
}

// explain gives an error of the network its kind.
func explain(ctx context.Context, what string, err error) error {
	if failed, ok := errors.AsType[*net.OpError](err); ok && errors.Is(err, fault.ErrInvalid) {
		return failed.Err
	}
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, fault.ErrInvalid), errors.Is(err, fault.ErrTryAgain):
		return err
	}
	return fault.TryAgainf("%s: %w", what, err)
}

var redirects = []int{http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect}

// get follows redirects itself. An http.Client would hand on the secret header, and the URL as the referrer.
func (n network) get(ctx context.Context, f *Feed, held version) (*http.Response, error) {
	for h := (hop{first: f.url, url: f.url}); ; {
		response, public, err := n.send(f.request(ctx, h, held), h)
		if err != nil || !slices.Contains(redirects, response.StatusCode) {
			return response, err
		}
		response.Body.Close()
		to, err := response.Location()
		if err != nil {
			return nil, fault.Invalidf("it redirects, and gives no URL to go to; check the URL")
		}
		h.publicOnly = h.publicOnly || public
		if h, err = h.follow(to); err != nil {
			return nil, err
		}
	}
}

func (f *Feed) request(ctx context.Context, h hop, held version) *http.Request {
	to := *h.url
	to.User = nil
	header := http.Header{}
	set := func(name, value string) {
		if value != "" {
			header.Set(name, value)
		}
	}
	set("User-Agent", "Redoubt")
	set("Accept-Encoding", "gzip")
	set("If-None-Match", held.ETag)
	set("If-Modified-Since", held.LastModified)
	if h.hasSecret() {
		set("Authorization", basicAuth(f.url.User))
		set(f.header, f.secret)
	}
	return (&http.Request{Method: http.MethodGet, URL: &to, Header: header}).WithContext(ctx)
}

func basicAuth(user *url.Userinfo) string {
	if user == nil {
		return ""
	}
	password, _ := user.Password()
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password))
}

// send makes a request on a connection of its own, and reports whether it dialled only public addresses.
func (n network) send(request *http.Request, h hop) (_ *http.Response, public bool, _ error) {
	proxy, err := n.proxyFor(request, h)
	if err != nil {
		return nil, false, err
	}
	var inside atomic.Bool
	transport := &http.Transport{
		DialContext: func(ctx context.Context, _, hostPort string) (net.Conn, error) {
			return n.dial(ctx, hostPort, func(addr netip.Addr) error {
				if proxy != nil {
					inside.Store(true) // Where the host is, only the proxy knows.
					return nil
				}
				inside.CompareAndSwap(false, !isPublic(addr))
				return h.permit(addr)
			})
		},
		Proxy: http.ProxyURL(proxy), TLSClientConfig: n.tls, TLSHandshakeTimeout: 30 * time.Second, MaxResponseHeaderBytes: 64 << 10,
		ForceAttemptHTTP2: true, DisableKeepAlives: true, DisableCompression: true,
	}
	response, err := transport.RoundTrip(request)
	return response, !inside.Load(), err
}

// proxyFor returns nil for a request that is to be dialled directly. A proxy resolves a name
// itself, so one that must be public is resolved here too. If the proxy gets another answer,
// the host there lacks a certificate for that name.
func (n network) proxyFor(request *http.Request, h hop) (*url.URL, error) {
	if n.proxy == nil {
		return nil, nil
	}
	proxy, err := n.proxy(request)
	if proxy == nil || !h.publicOnly {
		return proxy, err
	}
	addrs, err := n.resolve(request.Context(), "ip", h.url.Hostname())
	for _, addr := range addrs {
		err = cmp.Or(err, h.permit(addr))
	}
	return proxy, err
}

// refusal is a reply that is not the feed.
type refusal struct {
	error
	// retryAfter is how long the server asks to be left alone, or zero.
	retryAfter time.Duration
}

func (r refusal) Unwrap() error { return r.error }

func refusalOf(response *http.Response) error {
	code := response.StatusCode
	kind, advice := fault.ErrInvalid, "check the URL"
	switch {
	case code >= http.StatusInternalServerError, code == http.StatusTooManyRequests, code == http.StatusRequestTimeout:
		kind, advice = fault.ErrTryAgain, "try again later"
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		advice = "check the secret header, which no redirect takes to another origin"
	}
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 24)
	return refusal{fault.Newf(kind, "it answered %d %s; %s", code, http.StatusText(code), advice), time.Duration(seconds) * time.Second}
}
