package main

import (
	"bytes"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/prometheus/common/model"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/testproc"
)

// commandVariable makes this program the redoubt command, so that serve has a
// process of its own as its peers do. With the value "status", it prints its memory as it ends.
const commandVariable = "REDOUBT_BENCH_COMMAND"

// product is a server that takes collectors' writes and answers PromQL.
type product struct {
	name    string
	command func(s *session, address, dir string) *exec.Cmd
	// flush is a request that finishes what writes have left to do, if they leave any.
	ready, flush string
}

var (
	ourServer = product{"Redoubt", func(s *session, address, dir string) *exec.Cmd {
		s.Cleanup(s.removeKeys)
		return s.self(commandVariable+"=1", "serve", "--listen", address, "--data", dir, "--redis", s.url, "--prefix", s.prefix)
	}, "/readyz", "/v1/series/default/flush"}

	victoriaMetrics = product{"VictoriaMetrics", func(_ *session, address, dir string) *exec.Cmd {
		return exec.Command("victoria-metrics", "-httpListenAddr", address, "-storageDataPath", dir, "-retentionPeriod", "100y", "-influxSkipSingleField")
	}, "/health", "/internal/force_flush"}

	prometheus = product{"Prometheus", func(_ *session, address, dir string) *exec.Cmd {
		return exec.Command("prometheus", "--web.listen-address", address, "--storage.tsdb.path", dir, "--config.file", os.DevNull, "--web.enable-remote-write-receiver")
	}, "/-/ready", ""}
)

// products returns ours, and those of the peers that are installed.
func (s *session) products(peers ...product) []product {
	all := []product{ourServer}
	for _, p := range peers {
		if err := p.command(s, "", "").Err; err != nil {
			s.Logf("  %s is left out: %v", p.name, err)
		} else if !s.alone {
			all = append(all, p)
		}
	}
	return all
}

// service is a product that runs until the scope ends.
type service struct {
	*session
	product
	base, dir string
	process   *testproc.Process
	pid       int
}

func (s *session) startProduct(p product) service {
	return s.startProductIn(p, s.TempDir())
}

// restart ends a service as an operator would, and starts another on its data.
func (s service) restart() service {
	s.check(s.process.Signal(os.Interrupt))
	<-s.process.Exited()
	return s.startProductIn(s.product, filepath.Dir(s.dir))
}

func (s *session) startProductIn(p product, dir string) service {
	address := net.JoinHostPort(testproc.Loopback, testproc.ReservePort(s))
	cmd := p.command(s, address, filepath.Join(dir, "data"))
	process, err := testproc.StartLogged(cmd, filepath.Join(dir, "log"))
	s.check(err)
	s.Cleanup(process.Kill)
	started := service{s, p, "http://" + address, filepath.Join(dir, "data"), process, cmd.Process.Pid}
	redistest.Eventually(s, p.name+" to start", func() bool {
		reply, err := http.Get(started.base + p.ready)
		return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusOK
	})
	return started
}

func (s service) send(method, path string, header http.Header, body []byte) []byte {
	request, err := http.NewRequestWithContext(s.ctx, method, s.base+path, bytes.NewReader(body))
	s.check(err)
	request.Header.Set("Accept-Encoding", "identity") // Compressing is not what is compared.
	for name, values := range header {
		request.Header[name] = values
	}
	response, err := http.DefaultClient.Do(request)
	s.check(err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	s.check(err)
	if response.StatusCode >= http.StatusMultipleChoices {
		s.Fatalf("bench: %s gave %s: %.500s", path, response.Status, reply)
	}
	return reply
}

var cpuSeconds = regexp.MustCompile(`(?m)^process_cpu_seconds_total (\S+)`)

// cpu returns the time that the process and Redis have used.
func (s service) cpu() time.Duration { return s.ownCPU() + s.serverCPU() }

func (s service) ownCPU() time.Duration {
	if s.name == victoriaMetrics.name {
		time.Sleep(1100 * time.Millisecond) // It caches its /metrics for a second.
	}
	found := cpuSeconds.FindSubmatch(s.send(http.MethodGet, "/metrics", nil, nil))
	if found == nil {
		s.Fatalf("bench: %s does not report its CPU time", s.base)
	}
	seconds, err := strconv.ParseFloat(string(found[1]), 64)
	s.check(err)
	return time.Duration(seconds * float64(time.Second))
}

func (s service) settle() {
	if s.flush != "" {
		s.send(http.MethodPost, s.flush, nil, nil)
	}
}

// rangeQuery is PromQL at each step of so long after the workload's start.
type rangeQuery struct {
	text         string
	length, step time.Duration
}

func (s service) ask(q rangeQuery) []byte {
	at := func(d time.Duration) []string { return []string{start.UTC().Add(d).Format(time.RFC3339Nano)} }
	// No point is on a window's edge, where versions of PromQL differ.
	edge := -time.Millisecond
	form := url.Values{"query": {q.text}, "start": at(q.step + edge), "end": at(q.length + edge), "step": {model.Duration(q.step).String()}, "nocache": {"1"}}
	return s.send(http.MethodGet, "/api/v1/query_range?"+form.Encode(), nil, nil)
}

// total returns how many values a query's answer has, and their sum.
func (s service) total(q rangeQuery) (n int, sum float64) {
	var answer struct{ Data struct{ Result model.Matrix } }
	s.check(json.Unmarshal(s.ask(q), &answer))
	for _, series := range answer.Data.Result {
		for _, p := range series.Values {
			n, sum = n+1, sum+float64(p.Value)
		}
	}
	return n, sum
}
