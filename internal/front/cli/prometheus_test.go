package cli_test

import (
	"encoding/json"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/prometheus/common/model"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/testproc"
)

const prometheusConfig = `
global: {scrape_interval: 200ms}
scrape_configs:
  - {job_name: shop, static_configs: [{targets: [%q]}]}
remote_write:
  - url: %s/api/v1/write
    authorization: {credentials: %s}
    queue_config: {batch_send_deadline: 50ms, max_backoff: 200ms}
`

// shop is a target whose metrics change with each scrape.
type shop struct {
	scrapes atomic.Int64
	// closed takes a series away, which Prometheus then marks as stale.
	closed atomic.Bool
}

func (s *shop) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	n := s.scrapes.Add(1)
	w.Header().Set("Content-Type", "text/plain; version=0.0.4")
	for i, room := range []string{"A", "A", `B \"é\"`} {
		fmt.Fprintf(w, "temp{room=\"%s\",device=\"%d\"} %v\n", room, i, 20+math.Sin(float64(n*int64(i+1))))
	}
	fmt.Fprintf(w, "orders_total %d\nodd{kind=\"nan\"} NaN\nodd{kind=\"inf\"} -Inf\n", 1_000_000+n*n)
	for i, bound := range []string{"0.1", "0.5", "+Inf"} {
		fmt.Fprintf(w, "wait_seconds_bucket{le=%q} %d\n", bound, 1000+n*int64(1+i*i))
	}
	if !s.closed.Load() {
		fmt.Fprintln(w, "till_open 1")
	}
}

func (s *shop) awaitScrapes(t *testing.T, n int64) {
	want := s.scrapes.Load() + n
	redistest.Eventually(t, "Prometheus to scrape", func() bool { return s.scrapes.Load() >= want })
}

func startProgram(t *testing.T, name string, args ...string) *testproc.Process {
	cmd := exec.Command(name, args...)
	cmd.Stderr = t.Output()
	p, err := testproc.Start(cmd)
	if err != nil {
		t.Fatalf("%v; make test installs what the tests need", err)
	}
	t.Cleanup(p.Kill)
	return p
}

// promtool decodes what that program reads from a server.
func promtool[T any](t *testing.T, command, url string, args ...string) (answer T, err error) {
	out, err := exec.CommandContext(t.Context(), "promtool", append([]string{"query", "-o", "json", command, url}, args...)...).CombinedOutput()
	if err != nil {
		return answer, fmt.Errorf("%w: %s", err, out)
	}
	return answer, json.Unmarshal(out, &answer)
}

func stamp(at model.Time) string { return at.Time().UTC().Format(time.RFC3339Nano) }

func TestPrometheusGetsItsOwnAnswersBack(t *testing.T) {
	testproc.SkipIfShort(t, "Prometheus")
	t.Parallel()
	target := new(shop)
	scraped := httptest.NewServer(target)
	defer scraped.Close()
	dir, redis := t.TempDir(), redistest.Start(t)
	tokens, config := filepath.Join(dir, "tokens.toml"), filepath.Join(dir, "prometheus.yml")
	ourAddress, theirAddress := net.JoinHostPort(testproc.Loopback, testproc.ReservePort(t)), net.JoinHostPort(testproc.Loopback, testproc.ReservePort(t))
	writer, reader := createToken(t, tokens, "prometheus", "write"), createToken(t, tokens, "promtool", "read")
	ours, theirs := "http://promtool:"+reader+"@"+ourAddress, "http://"+theirAddress
	check(t, os.WriteFile(config, fmt.Appendf(nil, prometheusConfig, scraped.Listener.Addr(), "http://"+ourAddress, writer), 0o600))

	startOurs := func() *testproc.Process {
		return startProgram(t, "redoubt", "serve", "--redis", redis.URL(), "--data", dir, "--listen", ourAddress, "--tokens", tokens)
	}
	awaitPointAfter := func(at model.Time) {
		redistest.Eventually(t, "remote write to catch up", func() bool {
			newest, _ := promtool[model.Vector](t, "instant", ours, "--time", stamp(model.Now()), `timestamp(up)`)
			return len(newest) == 1 && float64(newest[0].Value)*1000 > float64(at)
		})
	}
	server := startOurs()
	startProgram(t, "prometheus", "--config.file", config, "--storage.tsdb.path", filepath.Join(dir, "tsdb"), "--web.listen-address", theirAddress, "--log.level", "error")
	awaitPointAfter(0)
	target.awaitScrapes(t, 5)
	server.Kill()
	target.awaitScrapes(t, 3)
	target.closed.Store(true)
	target.awaitScrapes(t, 3)
	startOurs()
	target.awaitScrapes(t, 5)
	end := model.Now()
	awaitPointAfter(end + 500)

	compare := func(command string, args ...string) model.Matrix {
		t.Helper()
		want, err := promtool[model.Matrix](t, command, theirs, args...)
		check(t, err)
		got, err := promtool[model.Matrix](t, command, ours, args...)
		check(t, err)
		tolerance := cmpopts.EquateApprox(1e-12, 0)
		if command == "instant" {
			tolerance = nil
		}
		if diff := cmp.Diff(tabulate(want), tabulate(got), tolerance, cmpopts.EquateNaNs()); diff != "" || len(want) == 0 {
			t.Errorf("%s: %d series in Prometheus (-theirs +ours):\n%s", args[len(args)-1], len(want), diff)
		}
		return want
	}
	points := compare("instant", "--time", stamp(end), `{job="shop"}[5m]`)

	// Prometheus 2 takes a point at a window's very start, and 3 does not.
	taken := map[model.Time]bool{}
	for _, s := range points {
		for _, p := range s.Values {
			taken[p.Timestamp%500] = true
		}
	}
	for taken[end%500] {
		end--
	}
	for _, query := range []string{
		`temp`, `till_open`, `absent(till_open)`, `odd`, `timestamp(up)`, `count({job="shop"})`, `temp{room=~"B.*"} offset 1s`,
		`avg by (room) (avg_over_time(temp[2s]))`, `max_over_time(temp[1s]) - min_over_time(temp[1s])`, `quantile_over_time(0.9, temp[2s])`,
		`rate(orders_total[2s])`, `irate(orders_total[2s])`, `count_over_time(till_open[2s])`, `topk(1, temp)`,
		`histogram_quantile(0.9, sum by (le) (rate(wait_seconds_bucket[2s])))`,
	} {
		compare("range", "--start", stamp(end-10_000), "--end", stamp(end), "--step", "500ms", query)
	}

	within := []string{"--start", stamp(end - 60_000), "--end", stamp(end)}
	want, err := promtool[[]string](t, "labels", theirs, append(within, "__name__")...)
	check(t, err)
	if got, err := promtool[[]string](t, "labels", ours, append(within, "__name__")...); !slices.Equal(got, want) {
		t.Errorf("the names are %q (%v), want %q", got, err, want)
	}
	found, err := promtool[[]model.LabelSet](t, "series", ours, append(within, "--match", `temp{room="A"}`)...)
	if len(found) != 2 || !strings.HasPrefix(string(found[0]["instance"]), testproc.Loopback) {
		t.Errorf("the series are %v (%v)", found, err)
	}
}

func tabulate(m model.Matrix) map[string]map[model.Time]float64 {
	table := map[string]map[model.Time]float64{}
	for _, s := range m {
		values := map[model.Time]float64{}
		for _, p := range s.Values {
			values[p.Timestamp] = float64(p.Value)
		}
		table[s.Metric.String()] = values
	}
	return table
}
