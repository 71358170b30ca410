package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// overload is many of one request at once.
type overload struct {
	name    string
	clients int
	// prepare, if set, runs before the clock starts.
	prepare func(service)
	// send returns the reply's status, or 0 if the connection broke.
	send func(service) int
}

func overloads() []overload {
	const megabytes15 = 15_000_000
	var points, lines, addresses bytes.Buffer
	for i := range 100_000 {
		fmt.Fprintf(&points, `,{"name":"temp","labels":{"sensor":"s%d","room":"r%d","site":"north"},"time":%d,"value":%d.5}`, i%1000, i%50, 1_700_000_000+i/1000, i%30)
	}
	for i := range 500_000 {
		fmt.Fprintf(&lines, "temp,sensor=s%d,room=r%d value=%d.5 %d\n", i%1000, i%50, i%30, 1_700_000_000+i/1000)
	}
	for i := range 1_000_000 {
		fmt.Fprintf(&addresses, "%d.%d.%d.7\n", 20+i>>16, i>>8&255, i&255)
	}
	write := post("/v1/series/default/write", []byte("["+points.String()[1:]+"]"))
	collect := post("/write?precision=s", lines.Bytes())
	fill := func(s service) { collect(s) }
	get := func(path string) func(service) int {
		return func(s service) int { return s.status(http.MethodGet, path, nil) }
	}
	return []overload{
		{"JSON writes of 100,000 points", 32, nil, write},
		{"15 MB of empty objects", 8, nil, post("/v1/series/default/write", []byte("[{}"+strings.Repeat(",{}", megabytes15/3)+"]"))},
		{"Checks of 15 MB", 8, nil, post("/v1/block/default/check", []byte(`{"kind":"user","values":["1"`+strings.Repeat(`,"1"`, megabytes15/4)+"]}"))},
		{"Unfinished headers of 1 MB: one line", 800, nil, stall([]byte("X-Long: " + strings.Repeat("a", 1_000_000)))},
		{"Unfinished headers of 1 MB: short lines", 800, nil, stall(shortHeaders())},
		{"Line protocol, 500,000 points", 32, nil, collect},
		{"Queries of 500,000 points", 32, fill, get("/v1/series/default/query?selector=temp&all=true")},
		{"PromQL, 5,000,000 samples", 32, fill, get("/api/v1/query_range?query=temp&start=1700000000&end=1700000499&step=0.1")},
		{"Imports of 1,000,000 addresses", 8, nil, post("/v1/block/default/import", addresses.Bytes())},
	}
}

func shortHeaders() (headers []byte) {
	for i := 0; len(headers) < 1_000_000; i++ {
		headers = fmt.Appendf(headers, "%x:\r\n", i)
	}
	return headers
}

func post(path string, body []byte) func(service) int {
	return func(s service) int { return s.status(http.MethodPost, path, body) }
}

func (s service) status(method, path string, body []byte) int {
	request, err := http.NewRequestWithContext(s.ctx, method, s.base+path, bytes.NewReader(body))
	s.check(err)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body) // The status has come.
	return response.StatusCode
}

// stall sends a request's first headers, and waits some seconds for a reply.
func stall(headers []byte) func(service) int {
	return func(s service) (status int) {
		conn, err := net.Dial("tcp", strings.TrimPrefix(s.base, "http://"))
		s.check(err)
		defer conn.Close()
		s.check(conn.SetDeadline(time.Now().Add(2 * time.Second)))
		// The server may hang up at any point.
		_, _ = (&net.Buffers{[]byte("GET /healthz HTTP/1.1\r\nHost: localhost\r\n"), headers}).WriteTo(conn)
		_, _ = fmt.Fscanf(conn, "HTTP/1.1 %d", &status)
		return status
	}
}

func overloadServer(s *session) {
	if _, err := os.Stat("/proc/self/status"); err != nil {
		s.Logf("  serve-overload is left out: it needs Linux's /proc")
		return
	}
	printTitle("A server with default settings under large requests, each kind on a fresh one, while another process asks the gate every 2 ms")
	var rows [][]string
	var mostMemory float64
	var slowest time.Duration
	for _, load := range overloads() {
		s.scoped(func() {
			server := s.startProduct(ourServer)
			replies, waits, took := server.bear(load)
			memory, p99 := s.peakMiB(server.pid), percentile(waits, 99)
			mostMemory, slowest = max(mostMemory, memory), max(slowest, p99)
			rows = append(rows, []string{load.name, fmt.Sprint(load.clients), replies, figure(took.Seconds()), figure(memory), milliseconds(p99), milliseconds(slices.Max(waits))})
		})
	}
	printTable([]string{"", "at once", "replies", "seconds", "peak MiB", "gate p99", "longest"}, rows)
	s.report.atMost("Server's peak memory under large requests", mostMemory, 768, " MiB")
	s.report.atMost("  the gate's p99 beside them", slowest.Seconds()*1e3, 50, " ms")
}

// bear returns the load's statuses, the times of the gate's answers meanwhile, and how long it all took.
func (s service) bear(load overload) (replies string, waits []time.Duration, took time.Duration) {
	s.send(http.MethodPost, "/v1/block/default/add", nil, []byte(`{"kind":"ip","value":"`+bannedVisitor+`"}`))
	if load.prepare != nil {
		load.prepare(s)
	}
	stop := s.startGateway()
	statuses := make([]int, load.clients)
	took = timed(func() {
		var clients sync.WaitGroup
		for i := range statuses {
			clients.Go(func() { statuses[i] = load.send(s) })
		}
		clients.Wait()
	})
	waits = stop()
	counts := map[int]int{}
	for _, status := range statuses {
		counts[status]++
	}
	var parts []string
	for _, status := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d × %s", counts[status], cmp.Or(strings.TrimLeft(strconv.Itoa(status), "0"), "none")))
	}
	return strings.Join(parts, ", "), waits, took
}
