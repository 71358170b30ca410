package gate_test

import (
	"bufio"
	"bytes"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/blocklist/banhttp"
	"github.com/redoubt/redoubt/internal/front/gate"
)

func TestHandlerAnswersOnly200Or403(t *testing.T) {
	server := httptest.NewServer(gate.Handler(lists, banhttp.Options{}))
	defer server.Close()
	for _, request := range [][]string{
		{"GET /gate/default"},
		{"HEAD /gate/default/", "Connection: close"},
		{"OPTIONS /gate/default/a", "Origin: https://elsewhere.example"},
		{"PURGE /gate/default//a/../../other"},
		{"GET /gate/default/%2e%2e%2fother"},
		{"GET /gate/default%2F..%2Fother"},
		{"GET /gate/default?list=other&%zz;/"},
		{"GET http://site.example/gate/default/a"},
		{"GET /gate/default", "Connection: Upgrade", "Upgrade: websocket"},
		// These announce a body that never comes.
		{"POST /gate/default", "Content-Length: 10"},
		{"POST /gate/default", "Transfer-Encoding: chunked"},
		{"PUT /gate/default", "Content-Length: 10", "Expect: 100-continue"},
	} {
		for visitor, status := range map[string]int{bannedIP: http.StatusForbidden, innocentIP: http.StatusOK} {
			got := send(t, "127.0.0.1", server.Listener.Addr().String(), message(request[0], append(request[1:], "X-Forwarded-For: "+visitor)...))
			if got.status != status || got.body != "" || got.header.Get("Cache-Control") != "no-store" {
				t.Errorf("%q for %s: got %+v, want an empty %d that is not stored", request, visitor, got, status)
			}
		}
	}
}

func TestPathsThatAreTheGates(t *testing.T) {
	handler := gate.Handler(lists, banhttp.Options{})
	for target, want := range map[string]int{
		"/gate/default":          http.StatusForbidden,
		"/gate/other/../default": http.StatusOK,
		"/gate/defaults":         http.StatusNotFound,
		"/gate/../v1/series":     http.StatusNotFound,
		"/gate":                  http.StatusNotFound,
		"/gateway/default":       http.StatusNotFound,
		"/v1/../gate/default":    http.StatusNotFound,
	} {
		r, w := httptest.NewRequest(http.MethodGet, target, nil), httptest.NewRecorder()
		r.RemoteAddr = "127.0.0.1:1"
		r.Header.Set("X-Forwarded-For", bannedIP)
		handler.ServeHTTP(w, r)
		if w.Code != want || gate.Matches(r) != strings.HasPrefix(target, "/gate/") {
			t.Errorf("%s: got %d and Matches %t, want %d", target, w.Code, gate.Matches(r), want)
		}
	}
}

func TestARequestThatCannotBeJudgedIsRefusedAndNoted(t *testing.T) {
	const proxy, stranger = "10.0.0.1", "172.17.0.2"
	for _, c := range []struct {
		list, peer, header string
		status             int
		advice, noted      string
	}{
		{"no-such-list", proxy, "X-Forwarded-For: 192.0.2.1", 404, "no such list", "no-such-list"},
		{"default", proxy, "Accept: */*", 400, "X-Forwarded-For", proxy},
		{"default", proxy, "X-Real-IP: " + bannedIP, 400, "X-Forwarded-For", proxy},
		{"default", proxy, "Forwarded: for=" + bannedIP, 400, "X-Forwarded-For", proxy},
		{"default", proxy, "X-Forwarded-For: , ", 400, "X-Forwarded-For", proxy},
		{"default", proxy, "X-Forwarded-For: 192.0.2.1, unknown", 400, "X-Forwarded-For", proxy},
		{"default", stranger, "X-Forwarded-For: " + bannedIP, 400, "--trusted-proxy", stranger},
		{"default", stranger, "X-Real-IP: " + bannedIP, 400, "--trusted-proxy", stranger},
		{"default", stranger, "Accept: */*", 200, "", stranger},
		{"default", bannedIP, "X-Forwarded-For: 192.0.2.1", 403, "", bannedIP},
	} {
		var log bytes.Buffer
		faults := banhttp.NewFaults(slog.New(slog.NewTextHandler(&log, nil)))
		r, w := httptest.NewRequest(http.MethodGet, "/gate/"+c.list, nil), httptest.NewRecorder()
		name, value, _ := strings.Cut(c.header, ": ")
		r.Header.Set(name, value)
		r.RemoteAddr = c.peer + ":1"
		gate.Handler(lists, banhttp.Options{TrustedProxies: prefixes("10.0.0.0/8"), Faults: faults}).ServeHTTP(w, r)
		if w.Code != c.status || !strings.Contains(w.Body.String(), c.advice) || w.Header().Get("Cache-Control") != "no-store" {
			t.Errorf("%+v: got %d %q", c, w.Code, w.Body)
		}
		if noted := faults.Within(time.Hour); len(noted) != 1 || noted[0].About != c.noted || !strings.Contains(log.String(), c.noted) {
			t.Errorf("%+v: noted %+v, and logged %q", c, noted, &log)
		}
	}
}

// BenchmarkLoopback sets the gate beside an empty handler. Its client does as
// little as it can, so as not to hide the difference.
func BenchmarkLoopback(b *testing.B) {
	request := []byte(message("GET /gate/default", "X-Forwarded-For: 192.0.2.1", "X-User-Id: user-1"))
	for name, handler := range map[string]http.Handler{
		"empty": http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}),
		"gate":  gate.Handler(lists, banhttp.Options{UserHeader: "X-User-Id"}),
	} {
		b.Run(name, func(b *testing.B) {
			server := httptest.NewServer(handler)
			defer server.Close()
			b.ReportAllocs()
			b.SetParallelism(8)
			b.RunParallel(func(pb *testing.PB) {
				conn, err := net.Dial("tcp", server.Listener.Addr().String())
				if err != nil {
					b.Error(err)
					return
				}
				defer conn.Close()
				replies := bufio.NewReader(conn)
				for err == nil && pb.Next() {
					_, err = conn.Write(request)
					for line := []byte(nil); err == nil && string(line) != "\r\n"; {
						line, err = replies.ReadSlice('\n')
					}
				}
				if err != nil {
					b.Error(err)
				}
			})
		})
	}
}
