package blocklist_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

func TestFallbacksAnswerWithNoListOrAnOldOne(t *testing.T) {
	s, server := alone(t, "")
	ctx, list, proxy := t.Context(), s.create(blocklist.Settings{}), redistest.StartProxy(t, server.Addr)
	must(list.Ban(ctx, ip(address(1))))
	remote := s.openBehind(proxy, impatient).List("bans")
	must(remote.Info(ctx))
	proxy.Cut()
	answers := map[blocklist.Fallback][2]bool{blocklist.AllowAll: {false, false}, blocklist.DenyAll: {true, true}, "": {true, true}}
	mirrors := map[blocklist.Fallback]*blocklist.Mirror{}
	for fallback := range answers {
		mirrors[fallback] = must(remote.Mirror(ctx, blocklist.MirrorOptions{MaxAge: 2 * time.Second, Fallback: fallback}))
	}
	await := func(fallingBack bool) {
		for fallback, mirror := range mirrors {
			redistest.Eventually(t, "the mirror to change over", func() bool { return mirror.Status().FallingBack == fallingBack })
			wanted := [2]bool{true, false}
			if fallingBack {
				wanted = answers[fallback]
			}
			want(t, string(fallback), [2]bool{mirrored(t, mirror, address(1)), mirrored(t, mirror, address(2))}, wanted)
		}
	}
	await(true)
	proxy.Restore()
	await(false)
	proxy.Cut()
	await(true)
	wantError(t, errorOf(list.Mirror(ctx, blocklist.MirrorOptions{MaxAge: time.Second})), blocklist.ErrInvalid)
}

func TestAReloadDoesNotAgeAMirror(t *testing.T) {
	s, server := alone(t, "")
	ctx, list, proxy := t.Context(), s.create(blocklist.Settings{}), redistest.StartProxy(t, server.Addr)
	mirror := must(s.openBehind(proxy).List("bans").Mirror(ctx, blocklist.MirrorOptions{MaxAge: 2 * time.Second, Fallback: blocklist.DenyAll}))
	held, release := proxy.Hold(having(keyPrefix + "p:"))
	must(feed(list, 0, 200).Commit(ctx))
	<-held
	since := time.Now()
	redistest.Eventually(t, "a confirmation during the load", func() bool { return time.Since(since) > mirror.Status().Age+100*time.Millisecond })
	want(t, "the revision", mirror.Status().Revision, 0)
	release()
	awaitRevision(t, mirror, list)
	want(t, "the import", mirrored(t, mirror, address(1)), true)
}

func TestMiddleware(t *testing.T) {
	s, _ := alone(t, "")
	ctx, list := t.Context(), s.create(blocklist.Settings{})
	want(t, "the spelling", must(list.Ban(ctx, ip("::ffff:192.0.2.1"))).Value, "192.0.2.1")
	must(list.Ban(ctx, ip("::ffff:198.51.100.0/120")))
	must(list.Ban(ctx, blocklist.Change{Kind: blocklist.User, Value: "42"}))
	want(t, "mapped addresses", blocked(t, list, "::ffff:192.0.2.1") && blocked(t, list, "::ffff:198.51.100.7"), true)
	mirror := s.mirror()
	want(t, "mapped addresses in the mirror", mirrored(t, mirror, "::ffff:192.0.2.1") && mirrored(t, mirror, "::ffff:198.51.100.7"), true)

	handler := blocklist.Middleware(mirror, blocklist.MiddlewareOptions{UserHeader: "X-User"})(http.NotFoundHandler())
	for _, c := range []struct {
		peer, forwarded, user string
		status                int
	}{
		{"192.0.2.1:1", "", "", 403},
		{"192.0.2.1:1", "192.0.2.2", "", 403},
		{"192.0.2.2:1", "192.0.2.1", "42", 404},
		{"127.0.0.1:1", "192.0.2.2, ::ffff:198.51.100.7", "", 403},
		{"127.0.0.1:1", "192.0.2.2", "42", 403},
		{"127.0.0.1:1", "192.0.2.2", "43", 404},
		{"127.0.0.1:1", "", "", 400},
		{"127.0.0.1:1", "unknown", "", 400},
		{"172.17.0.2:1", "192.0.2.1", "", 404},
	} {
		request, reply := httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil), httptest.NewRecorder()
		request.RemoteAddr, request.Header = c.peer, http.Header{"X-Forwarded-For": {c.forwarded}, "X-User": {c.user}}
		handler.ServeHTTP(reply, request)
		want(t, fmt.Sprint(c), reply.Code, c.status)
	}
	want(t, "a word about the proxy that is not trusted", strings.Contains(s.log.String(), "peer=172.17.0.2"), true)

	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
	for peer, outcome := range map[string]string{"192.0.2.1:1": `403 "" no-store`, "192.0.2.2:1": `200 "a=1" `} {
		request, reply := httptest.NewRequestWithContext(ctx, http.MethodPost, "/", strings.NewReader("a=1")), httptest.NewRecorder()
		request.RemoteAddr = peer
		blocklist.Middleware(mirror, blocklist.MiddlewareOptions{})(echo).ServeHTTP(reply, request)
		want(t, "a post from "+peer, fmt.Sprintf("%d %q %s", reply.Code, reply.Body, reply.Header().Get("Cache-Control")), outcome)
	}

	status := func(m *blocklist.Mirror, options blocklist.MiddlewareOptions, peer string, local net.Addr) int {
		request := httptest.NewRequestWithContext(context.WithValue(ctx, http.LocalAddrContextKey, local), http.MethodGet, "/", nil)
		request.RemoteAddr = peer
		reply := httptest.NewRecorder()
		blocklist.Middleware(m, options)(http.NotFoundHandler()).ServeHTTP(reply, request)
		return reply.Code
	}
	want(t, "loopback with no proxy", status(mirror, blocklist.MiddlewareOptions{NoProxy: true}, "127.0.0.1:1", nil), 404)
	want(t, "a Unix socket that names nobody", status(mirror, blocklist.MiddlewareOptions{}, "@", &net.UnixAddr{}), 400)
	typo := must(s.open().List("bnas").Mirror(ctx, blocklist.MirrorOptions{}))
	want(t, "a list that does not exist", status(typo, blocklist.MiddlewareOptions{}, "192.0.2.1:1", nil), 503)
}
