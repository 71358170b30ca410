package server

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

const mib = 1 << 20

func withMemory(bytes int64) func(*Config) { return func(c *Config) { c.Memory = bytes } }

// listen serves until the test ends, and returns the address.
func (f fixture) listen() string {
	listener, err := Listen("--listen", "127.0.0.1:0", false)
	if err != nil {
		f.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- f.server.front.Serve(ctx, listener) }()
	f.Cleanup(func() {
		stop()
		if err := <-served; err != nil {
			f.Error(err)
		}
	})
	return listener.Addr().String()
}

func (f fixture) dial(address, send string) net.Conn {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { conn.Close() })
	_, _ = io.WriteString(conn, send) // The server may hang up meanwhile.
	return conn
}

// statusOn returns that of the next reply, or 0 if the connection is closed.
func statusOn(conn net.Conn) int {
	reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return 0
	}
	defer reply.Body.Close()
	return reply.StatusCode
}

func pointsOf(series, each int) string {
	var body strings.Builder
	for i := range series * each {
		fmt.Fprintf(&body, `,{"series":"m{n=\"%d\"}","time":%d,"value":1}`, i%series, 1_700_000_000+i/series)
	}
	return "[" + body.String()[1:] + "]"
}

func TestALargeBadBodyIsRefusedBeforeItIsRead(t *testing.T) {
	f := start(t)
	for _, c := range []struct {
		path, body string
		status     int
		want       string
	}{
		{"/v1/series/default/write", "[{}" + strings.Repeat(",{}", 5*mib), 400, "point 0: it has no series"},
		{"/v1/series/default/write", `[{"name":"a","labels":{"a":""` + strings.Repeat(`,"a":""`, 2*mib), 413, "point 0: it is longer than 256 KiB"},
		{"/v1/series/default/write", `{"name":"a","labels":{"a":""` + strings.Repeat(`,"a":""`, 2*mib), 413, "too many values"},
		{"/v1/block/default/check", `{"kind":"user","values":["1"` + strings.Repeat(`,"1"`, 3*mib), 413, "too many values"},
		{"/v1/graph/default/check", `{"user":"1","others":["1"` + strings.Repeat(`,"1"`, 3*mib), 413, "too many values"},
	} {
		body, w := strings.NewReader(c.body), httptest.NewRecorder()
		f.server.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), "POST", "http://127.0.0.1"+c.path, body))
		if read := len(c.body) - body.Len(); w.Code != c.status || !strings.Contains(w.Body.String(), c.want) || read > mib {
			t.Errorf("%s with %.40s gave %d %s after %d bytes", c.path, c.body, w.Code, w.Body, read)
		}
	}
	f.call("POST /v1/block/default/check", `{"kind":"user","values":[`+strings.Repeat(`{"base64":"Yf8="},`, maxCheckBatch-1)+`"last"]}`, 200, `"last"`)
	f.call("POST ~/default/write", strings.Repeat(" ", mib)+"[\n]\n", 200, `{"stored":0}`)
	if held := f.server.budget.Held(); held != 0 {
		t.Errorf("%d bytes are still held", held)
	}
}

func TestEveryRouteDrawsOnTheOneBudget(t *testing.T) {
	f := start(t, withMemory(32*mib))
	points := pointsOf(2, 5000)
	f.call("POST ~/default/write", points, 200, `{"stored":10000}`)
	var ids strings.Builder
	for id := range 3000 {
		fmt.Fprintln(&ids, 1000+7*id)
	}
	f.call("POST /v1/block/default/import?kind=user", ids.String(), 200, `"added":3000`)
	large := [][2]string{
		{"POST ~/default/write", points},
		{"POST ~/default/import", "m value=1 1700000000\n"},
		{"GET ~/default/query?selector=m&all=true"},
		{"GET ~/default/query?selector=m&all=true&step=1s"},
		{"GET ~/default/export?all=true"},
		{"GET /api/v1/query_range?query=m&start=1700000000&end=1700005000&step=1"},
		{"POST /v1/block/default/check", `{"kind":"user","values":["1"` + strings.Repeat(`,"1"`, 5000) + "]}"},
		{"POST /api/v1/query", "query=1&padding=" + strings.Repeat("a", mib/2)},
		{"POST /write?precision=s", strings.Repeat("m value=1 1700000000\n", 10_000)},
		{"POST /v1/block/default/import?kind=user", ids.String()},
		{"POST /v1/graph/default/import?header=no&dry-run=true", strings.ReplaceAll(ids.String(), "\n", ",1\n")},
		{"GET /v1/block/default/export"},
		{"GET /v1/block/default/list?limit=10000"},
		{"GET /v1/graph/default/followers?user=1&limit=10000"},
	}
	_, hog := f.server.budget.Open(t.Context())
	for hog.Hold(16<<10) == nil {
		continue
	}
	for _, request := range large {
		if f.call(request[0], request[1], 503, "other requests hold the memory").Header().Get("Retry-After") == "" {
			t.Errorf("%s has no Retry-After", request[0])
		}
	}
	f.call("POST /v1/block/default/add", `{"kind":"user","value":"7"}`, 200, `"revision":2`)
	f.call("GET /v1/block/default/check?kind=user&value=7", "", 200, `"blocked":true`)
	f.call("POST /write?precision=s", "small value=1 1700000000", 204, "")
	f.call("POST /v1/graph/default/follow", `{"follower":"1","followee":"2"}`, 200, `"changed":true`)
	f.call("GET /metrics", "", 200, `redoubt_request_memory_bytes{holder="requests"} 2.`)
	hog.Close()
	for _, request := range large {
		status := http.StatusOK
		if strings.HasPrefix(request[0], "POST /write") {
			status = http.StatusNoContent
		}
		f.call(request[0], request[1], status, "")
	}
	if held := f.server.budget.Held(); held != 0 {
		t.Errorf("%d bytes are still held", held)
	}
}

func TestARequestThatCouldNeverFitIsTooLarge(t *testing.T) {
	f := start(t, withMemory(2*mib))
	f.call("POST ~/default/write", pointsOf(1, 10_000), 413, "--request-memory (nothing was stored)")
	f.call("GET ~/default/count", "", 200, `"points":0`)
}

func TestADeliveryThatIsRefusedMemoryGoesOutAgainAtOnce(t *testing.T) {
	for refused, writes := range map[string]int{"its points": 8, "its text": 5} {
		t.Run(refused, func(t *testing.T) {
			f := start(t, withMemory(2*mib))
			const group = "POST ~/default/groups/g/"
			f.call(group+"receive?wait=0s", "", 200, `{"points":[]}`)
			for range writes {
				f.call("POST ~/default/write", pointsOf(1, 500), 200, `{"stored":500}`)
			}
			f.call(group+"receive?wait=0s&term=1h", "", 413, "--request-memory")
			var delivery struct{ Receipt string }
			f.decode(f.call(group+"receive?wait=0s&term=1h&selector=none", "", 200, `"receipt"`).Body, &delivery)
			// One that was sent stays with its member.
			f.call(group+"receive?wait=0s", "", 200, `{"points":[]}`)
			f.call(group+"acknowledge?receipt="+delivery.Receipt, "", 200, "acknowledged")
			f.call("GET ~/default/groups", "", 200, `"unread":0,"pending":0`)
		})
	}
}

func TestACrowdOfWritesTakesTurns(t *testing.T) {
	f := start(t)
	points := pointsOf(10, 300)
	var writers sync.WaitGroup
	for i := range 8 {
		writers.Go(func() {
			f.call("POST ~/default/write", strings.ReplaceAll(points, `"m{`, fmt.Sprintf(`"m%d{`, i)), 200, `{"stored":3000}`)
		})
	}
	writers.Wait()
	f.call("GET ~/default/count", "", 200, `"points":24000`)
}

func TestASenderHearsARefusalAfterSendingAll(t *testing.T) {
	f := start(t)
	body := "[{}" + strings.Repeat(",{}", 4*mib) + "]"
	conn := f.dial(f.listen(), fmt.Sprintf("POST /v1/series/default/write HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n", len(body)))
	if _, err := io.WriteString(conn, body); err != nil || statusOn(conn) != 400 {
		t.Errorf("there is no 400 (%v)", err)
	}
}

func TestUnfinishedHeadersGiveWayToTheGate(t *testing.T) {
	const question = "GET /gate/default HTTP/1.1\r\nHost: gate\r\nX-Forwarded-For: 192.0.2.1\r\n\r\n"
	f := start(t, withMemory(8*mib))
	address, lobby := f.listen(), f.server.front.lobby
	gateway := f.dial(address, question)
	if status := statusOn(gateway); status != 200 {
		t.Fatalf("the gateway got %d", status)
	}
	// Its body has not come, so it waits in a handler and not in the lobby.
	busy := f.dial(address, "POST /v1/block/default/add HTTP/1.1\r\nHost: localhost\r\nContent-Length: 27\r\n\r\n")
	redistest.Eventually(t, "the ban to begin", func() bool { return f.server.budget.Held() > 0 })

	const stalled, fit = 40, 4
	statuses := make(chan int, stalled)
	for range stalled {
		conn := f.dial(address, "GET /healthz HTTP/1.1\r\nX-Long: "+strings.Repeat("a", 30_000))
		go func() { statuses <- statusOn(conn) }()
	}
	for range stalled - fit {
		if status := <-statuses; status != http.StatusRequestHeaderFieldsTooLarge {
			t.Errorf("a stalled client got %d", status)
		}
		if held := lobby.held(); held > lobby.limit {
			t.Errorf("the lobby holds %d bytes of its %d", held, lobby.limit)
		}
	}
	_, _ = io.WriteString(gateway, question)
	_, _ = io.WriteString(busy, `{"kind":"user","value":"7"}`)
	for name, conn := range map[string]net.Conn{"the gateway": gateway, "another gateway": f.dial(address, question), "the ban": busy} {
		if status := statusOn(conn); status != 200 {
			t.Errorf("%s got %d", name, status)
		}
	}
}

func TestAnAnsweredRequestWhoseBodyNeverComesIsBoundedToo(t *testing.T) {
	f := start(t, withMemory(8*mib))
	address, closed := f.listen(), make(chan struct{}, 100)
	for range cap(closed) {
		conn := f.dial(address, "POST /nowhere HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1\r\n\r\n")
		go func() {
			_, _ = io.Copy(io.Discard, conn) // It ends when the server hangs up.
			closed <- struct{}{}
		}()
	}
	fit := int(f.server.front.lobby.limit / connectionBytes)
	redistest.Eventually(t, "those that do not fit to be closed", func() bool { return len(closed) >= cap(closed)-fit })
}

func TestTheProcessIsHealthyWithItsBudgetSpent(t *testing.T) {
	f := start(t, withMemory(requestBytes))
	f.call("GET /readyz", "", 413, "memory")
	f.call("GET /healthz", "", 200, "ok")
}

func TestIdleConnectionsAreBoundedToo(t *testing.T) {
	f := start(t, withMemory(lobbyShare*3*connectionBytes))
	address := f.listen()
	oldest := f.dial(address, "")
	for range 3 {
		f.dial(address, "")
	}
	if _, err := oldest.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the oldest connection gave %v", err)
	}
	if held := f.server.front.lobby.held(); held != 3*connectionBytes {
		t.Errorf("the lobby holds %d bytes", held)
	}
}
