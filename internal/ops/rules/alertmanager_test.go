package rules_test

import (
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/testproc"
	"github.com/redoubt/redoubt/series"
)

// alertmanager is the real one, behind a proxy that wants a password and can be taken down.
type alertmanager struct {
	*site
	direct string
	// restart empties it.
	restart func()
	down    atomic.Bool
}

func (s *site) startAlertmanager() *alertmanager {
	program, err := exec.LookPath("alertmanager")
	if err != nil {
		program = "prometheus-alertmanager"
	}
	dir, address := s.TempDir(), net.JoinHostPort(testproc.Loopback, testproc.ReservePort(s))
	s.writeFile(filepath.Join(dir, "config.yml"), "route: {receiver: nobody}\nreceivers: [{name: nobody}]\n")
	a, kill := &alertmanager{site: s, direct: "http://" + address}, func() {}
	s.Cleanup(func() { kill() })
	a.restart = func() {
		kill()
		cmd := exec.Command(program, "--config.file", filepath.Join(dir, "config.yml"), "--storage.path", dir,
			"--web.listen-address", address, "--cluster.listen-address=", "--log.level", "warn")
		cmd.Stderr = s.Output()
		process, err := testproc.Start(cmd)
		if err != nil {
			s.Fatalf("%v; make test installs what the tests need", err)
		}
		kill = process.Kill
		redistest.Eventually(s, "Alertmanager", func() bool {
			reply, err := http.Get(a.direct + "/-/ready")
			return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusOK
		})
	}
	a.restart()
	forward := httputil.NewSingleHostReverseProxy(must(url.Parse(a.direct)))
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); a.down.Load() || password != "hunter2" {
			panic(http.ErrAbortHandler)
		}
		forward.ServeHTTP(w, r)
	}))
	s.Cleanup(proxy.Close)
	s.alertmanager = "http://redoubt:hunter2@" + proxy.Listener.Addr().String() + "/?key=hunter2"
	return a
}

// expect checks the active alerts, and that each was sent in the site's last minute.
func (a *alertmanager) expect(want ...string) {
	a.Helper()
	reply, err := http.Get(a.direct + "/api/v2/alerts")
	a.check(err)
	defer reply.Body.Close()
	var alerts []struct {
		Labels, Annotations map[string]string
		EndsAt              time.Time
		GeneratorURL        string
	}
	a.check(json.NewDecoder(reply.Body).Decode(&alerts))
	var got []string
	for _, alert := range alerts {
		got = append(got, strings.TrimSpace(alert.Labels["redoubt_store"]+" "+alert.Labels["room"]+": "+alert.Annotations["summary"]))
		if !strings.Contains(alert.GeneratorURL, "/#/series?mode=promql&q=temp+%3E+30&store=") {
			a.Errorf("%v links to %q", alert.Labels, alert.GeneratorURL)
		}
		if left := alert.EndsAt.Sub(a.now()); left < 14*time.Minute {
			a.Errorf("%v ends in %v", alert.Labels, left)
		}
	}
	slices.Sort(got)
	a.equal("Alertmanager has", got, want)
}

func TestAlertmanagerHasEachAlertUntilItEnds(t *testing.T) {
	testproc.SkipIfShort(t, "Alertmanager")
	t.Parallel()
	proxy := redistest.StartProxy(t, redistest.Start(t).Addr)
	s := startOn(t, proxy.Client())
	am := s.startAlertmanager()
	// Alertmanager goes by the real clock. By that, an end must be in the past, and the
	// time until which an alert is valid in the future.
	s.advance(-13 * time.Minute)
	v := s.serve(group(hot))
	am.down.Store(true)
	s.minutes(1, warm)
	s.expectEvents(hotStarted, "started delivery alertmanager 127.0.0.1:")
	am.down.Store(false)
	s.round()
	am.expect("A: it is 35")
	s.expectEvents("ended delivery")

	proxy.Cut()
	v = s.restart(v)
	s.advance(4 * time.Minute)
	s.minutes(1)
	am.expect("A: it is 35")
	proxy.Restore()
	redistest.Eventually(t, "Redis", func() bool { return v.Refresh(t.Context()) == nil })
	s.minutes(5) // The last point is now too old to count, but its sender could write none.
	s.expectAlerts("firing Hot A")
	am.expect("A: it is 35")
	s.expectEvents()

	am.down.Store(true)
	s.minutes(1, cool)
	am.down.Store(false)
	s.minutes(1, cool)
	am.expect()
	s.expectEvents(hotEnded)

	must(s.db.Create(t.Context(), "attic", series.Settings{}))
	s.write("attic", warm)
	s.serve("# redoubt-store: attic\n" + group(hot))
	s.round()
	am.expect("attic A: it is 35")
	if strings.Contains(s.log.String(), "hunter2") {
		t.Errorf("the log has the password: %s", &s.log)
	}
}

func TestAServerThatIsCutOffDoesNotContradictTheOthers(t *testing.T) {
	testproc.SkipIfShort(t, "Alertmanager")
	t.Parallel()
	redis := redistest.Start(t)
	s, proxy := startOn(t, redis.Client()), redistest.StartProxy(t, redis.Addr)
	am := s.startAlertmanager()
	started := time.Now().Unix()
	redistest.Eventually(t, "a Date header to be later than Alertmanager's start", func() bool { return time.Now().Unix() > started })
	s.advance(-13 * time.Minute)
	healthy := s.serve(group(hot))
	s.client = proxy.Client()
	cutOff := s.serve(group(hot))
	s.minutes(1, warm, `temp{room="B"} 35`, `temp{room="C"} 35`)
	s.minutes(1, warm, `temp{room="B"} 20`)
	s.round()
	proxy.Cut()

	// The server that is cut off has the last word.
	s.stop(cutOff)
	for range 2 {
		s.minutes(1, cool, `temp{room="B"} 36`, `temp{room="C"} 35`)
		cutOff.Round(t.Context())
		am.expect("B: it is 36", "C: it is 35")
	}

	s.stop(healthy)
	am.restart()
	s.advance(time.Minute)
	cutOff.Round(t.Context())
	am.expect("C: it is 35")
}

func TestRenamingAGroupResolvesNoAlertInAlertmanager(t *testing.T) {
	testproc.SkipIfShort(t, "Alertmanager")
	s := start(t)
	am := s.startAlertmanager()
	s.advance(-10 * time.Minute)
	v := s.serve(group(hot))
	s.minutes(1, warm)
	s.edit(v, strings.Replace(group(hot), "name: g", "name: h", 1))
	for range 8 {
		s.advance(30 * time.Second)
		s.write(series.DefaultStore, warm)
		s.round()
		am.expect("A: it is 35")
	}
	s.minutes(2, cool)
	am.expect()
}
