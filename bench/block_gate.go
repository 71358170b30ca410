package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/blocklist/banhttp"
	"github.com/redoubt/redoubt/internal/front/gate"
)

const gateConnections = 32

// visit is a gateway's request, as it goes on the wire.
type visit struct {
	request []byte
	blocked bool
}

func loadGate(s *session) {
	f := s.newFeed(1, publicIPv4)
	printTitle("The gate over %v: %d connections, one visitor in ten listed", f, gateConnections)
	list := s.newList(blocklist.Options{})
	s.fill(list, f)
	m := s.mirror(list)
	ours := httptest.NewServer(gate.Handler(func(context.Context, string) gate.Check { return m.Enforce }, banhttp.Options{}))
	defer ours.Close()
	empty := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer empty.Close()

	r := rand.New(rand.NewPCG(0, 1))
	visits, allLetIn := make([]visit, 100_000), make([]visit, 100_000)
	for i := range visits {
		addr := publicIPv4(r)
		if i%10 == 0 {
			addr = f.addresses[r.IntN(len(f.addresses))]
		}
		request := fmt.Appendf(nil, "GET /gate/%s HTTP/1.1\r\nHost: gate\r\nX-Forwarded-For: %v\r\n\r\n", listName, addr)
		visits[i], allLetIn[i] = visit{request, f.blocks(addr)}, visit{request, false}
	}
	runtime.GC()
	var gateRates, emptyRates, shares []float64
	for range 5 * s.rounds {
		a, b := s.requestRate(ours, visits), s.requestRate(empty, allLetIn)
		gateRates, emptyRates, shares = append(gateRates, a), append(emptyRates, b), append(shares, a/b)
	}
	printTable([]string{"", "requests/s"}, [][]string{{"Gate", figure(middle(gateRates))}, {"An empty handler", figure(middle(emptyRates))}})
	s.report.atLeast("Gate throughput, against an empty handler", middle(shares), 0.8)
}

// requestRate speaks HTTP by hand: net/http's client costs more than either server,
// and would hide the difference.
func (s *session) requestRate(server *httptest.Server, visits []visit) float64 {
	var sent atomic.Int64
	var clients sync.WaitGroup
	began := time.Now()
	for range gateConnections {
		clients.Go(func() {
			conn, err := net.Dial("tcp", server.Listener.Addr().String())
			s.check(err)
			defer conn.Close()
			for replies := bufio.NewReader(conn); time.Since(began) < 300*time.Millisecond; {
				v := visits[int(sent.Add(1))%len(visits)]
				_, err := conn.Write(v.request)
				s.check(err)
				s.expectReply(replies, v)
			}
		})
	}
	clients.Wait()
	return float64(sent.Load()) / time.Since(began).Seconds()
}

// expectReply reads a reply, which has no body.
func (s *session) expectReply(replies *bufio.Reader, v visit) {
	want := "HTTP/1.1 200"
	if v.blocked {
		want = "HTTP/1.1 403"
	}
	line, err := replies.ReadSlice('\n')
	if err == nil && !bytes.HasPrefix(line, []byte(want)) {
		s.Fatalf("bench: %q got %q", v.request, line)
	}
	for err == nil && string(line) != "\r\n" {
		line, err = replies.ReadSlice('\n')
	}
	s.check(err)
}
