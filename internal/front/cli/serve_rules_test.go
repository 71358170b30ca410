package cli_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/redoubt/redoubt/internal/front/cli"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

func TestServeEvaluatesRulesAndSendsTheirAlerts(t *testing.T) {
	t.Parallel()
	posts := make(chan string, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "Always") {
			posts <- r.URL.Path
		}
	}))
	t.Cleanup(receiver.Close)
	redis, path := redistest.Start(t), filepath.Join(t.TempDir(), "rules.yml")
	const file = "groups:\n- name: g\n  interval: 100ms\n  rules:\n  - alert: Always\n    expr: vector(1)\n"
	refused := func(want string, args ...string) {
		var stderr bytes.Buffer
		p := process(redis.URL(), append(args, "serve", "--data", t.TempDir(), "--listen", "127.0.0.1:0")...)
		p.Stderr = &stderr
		if cli.Run(t.Context(), p) == 0 || !strings.Contains(stderr.String(), want) || strings.Contains(stderr.String(), "hunter2") {
			t.Errorf("%v gave %s", args, &stderr)
		}
	}
	check(t, os.WriteFile(path, []byte(file+"    for: ever\n"), 0o600))
	refused("rules.yml: line 7: for:", "--rules", path)
	refused("--alertmanager: it is not", "--alertmanager", "me:hunter2@127.0.0.1")
	refused("--external-url: give", "--external-url", "http://me:hunter2@127.0.0.1")

	check(t, os.WriteFile(path, []byte(file+"    for: 200ms\n"), 0o600))
	proxy := redistest.StartProxy(t, redis.Addr)
	s := serve(t, "redis://"+proxy.Addr, "--rules", path, "--max-queries", "1", "--alertmanager", receiver.URL, "--webhook", receiver.URL+"/hook")
	for route, want := range map[string]string{
		"/api/v1/alerts":                `"state":"firing"`,
		"/api/v1/rules":                 `"health":"ok"`,
		"/api/v1/series?match[]=ALERTS": `"alertname":"Always"`,
		"/v1/alerts":                    `"kind":"rule"`,
		"/metrics":                      `redoubt_rule_evaluation_failures_total{group="g",store="default"} 0`,
	} {
		redistest.Eventually(t, want+" at "+route, func() bool { return strings.Contains(page(t, s.URL+route), want) })
	}
	redistest.Eventually(t, "two posts", func() bool { return len(posts) >= 2 })
	if paths := <-posts + " " + <-posts; paths != "/hook /api/v2/alerts" && paths != "/api/v2/alerts /hook" {
		t.Errorf("the alert was posted to %s", paths)
	}

	// A dashboard's query keeps the only slot while its call to Redis is held.
	_, release := proxy.Hold(func(request []byte) bool { return bytes.Contains(request, []byte("dashboards")) })
	var dashboard sync.WaitGroup
	defer dashboard.Wait()
	defer release()
	dashboard.Go(func() {
		if reply, err := http.Get(s.URL + "/stores/dashboards/api/v1/query?query=up"); err == nil {
			reply.Body.Close()
		}
	})
	evaluations := regexp.MustCompile(`redoubt_rule_evaluations_total\{.*`)
	seen := map[string]bool{}
	redistest.Eventually(t, "evaluations while the slot is taken", func() bool {
		if metrics := page(t, s.URL+"/metrics"); strings.Contains(metrics, `redoubt_requests_running{kind="queries"} 1`) {
			seen[evaluations.FindString(metrics)] = true
		}
		return len(seen) == 3
	})
	if rules := page(t, s.URL+"/api/v1/rules"); !strings.Contains(rules, `"health":"ok"`) {
		t.Errorf("while the slot is taken, the rules are %s", rules)
	}
}
