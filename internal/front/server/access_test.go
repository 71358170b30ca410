package server

import (
	"bytes"
	"context"
	"encoding/base64"
	"log/slog"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/redoubt/redoubt/internal/base/reach"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/auth"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

// secured has a token for each scope, named after it.
type secured struct {
	fixture
	secrets map[auth.Access]string
	log     *bytes.Buffer
}

var scopes = []auth.Access{auth.Read, auth.Write, auth.Admin}

func startSecured(t *testing.T) secured {
	s := secured{secrets: map[auth.Access]string{}, log: new(bytes.Buffer)}
	path := filepath.Join(t.TempDir(), "tokens.toml")
	var err error
	for _, scope := range scopes {
		if _, s.secrets[scope], err = auth.Create(path, string(scope), []auth.Access{scope}, reach.Reach{reach.Everything}); err != nil {
			t.Fatal(err)
		}
	}
	tokens, err := auth.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	s.fixture = start(t, func(c *Config) {
		c.Tokens, c.Logger = func() auth.Tokens { return tokens }, slog.New(slog.NewTextHandler(s.log, nil))
	})
	return s
}

func (s secured) as(scope auth.Access) string { return "Authorization: Bearer " + s.secrets[scope] }

func TestEveryOperationNeedsItsScope(t *testing.T) {
	s := startSecured(t)
	var admins []string
	for pattern, op := range s.operations() {
		request, needed := regexp.MustCompile(`\{\w+\}`).ReplaceAllString(pattern, "absent"), accessOf(op)
		if needed == auth.Open {
			s.call(request, "", 200, "ok")
			continue
		} else if needed == auth.Admin {
			admins = append(admins, op.OperationID)
		}
		s.call(request, "", 401, `"kind":"unauthenticated"`)
		for _, scope := range scopes {
			if scope == needed || scope == auth.Admin {
				s.call(request+"?unknown=1", "", 400, "not a parameter", s.as(scope)) // That check comes next.
			} else {
				s.call(request, "", 403, "lacks the scope "+string(needed), s.as(scope))
			}
		}
	}
	slices.Sort(admins)
	const want = "backup-take block-create block-drop block-move-to-sql block-refresh block-remove-source block-subscribe block-subscriptions block-sync " +
		"block-unsubscribe block-verify doctor-examine graph-accept graph-adopt graph-create graph-drop graph-verify " +
		"plan-measure-blocklist plan-measure-graph plan-measure-series " +
		"series-accept series-adopt series-alter series-create series-delete series-drop series-migrate series-remove-group series-rename series-sweep"
	if got := strings.Join(admins, " "); got != want {
		t.Errorf("the admin's operations are %s", got)
	}
}

func TestWaysToSendAToken(t *testing.T) {
	s := startSecured(t)
	writer, basic := s.secrets[auth.Write], "Authorization: Basic "+base64.StdEncoding.EncodeToString([]byte("grafana:"+s.secrets[auth.Read]))
	s.call("POST /api/v2/write?precision=ns", "a value=1 1000000000", 204, "", "Authorization: Token "+writer)
	s.call("POST /write?precision=ns&u=telegraf&p="+writer, "a value=2 2000000000", 204, "")
	s.call("GET /stores/default/api/v1/query?query=sum_over_time(a[1m])&time=2", "", 200, `"value":[2,"3"]`, basic, "Host: redoubt.example")
	s.call("GET /metrics", "", 200, `redoubt_http_requests_total{code="204",route="POST /write"} 1`, basic)
	s.call("GET /ping", "", 204, "")

	// Each protocol is refused in its own words.
	s.call("POST /api/v2/write", "a value=3", 401, `"code":"unauthorized"`, "Authorization: Token not-"+writer)
	s.call("POST /write", "a value=3", 403, `{"error":"token read lacks`, basic)
	s.call("GET /api/v1/labels?p="+s.secrets[auth.Read], "", 401, `"status":"error"`)
	if challenges := s.call("GET /metrics", "", 401, "").Header().Values("Www-Authenticate"); len(challenges) != 2 {
		t.Errorf("the challenges are %q", challenges)
	}
	s.call("GET ~", "", 403, "another origin", basic, "Sec-Fetch-Site: cross-site")

	s.call("PUT ~/lab", "", 200, "lab", s.as(auth.Admin))
	if log := s.log.String(); !strings.Contains(log, "a caller was refused") || !strings.Contains(log, "token=admin") || strings.Contains(log, "rdt_") {
		t.Errorf("the log is:\n%s", log)
	}
}

func TestAuditHasTokenAndOperator(t *testing.T) {
	s := startSecured(t)
	for _, authority := range []string{"redis", "sql"} {
		list := "/v1/block/" + authority
		s.call("PUT "+list, `{"authority":"`+authority+`"}`, 200, authority, s.as(auth.Admin))
		s.call("POST "+list+"/add", `{"kind":"user","value":"7","operator":"night-shift"}`, 200, `"revision":1`, s.as(auth.Write))
		s.call("POST "+list+"/import", "198.51.100.7\n", 200, `"revision":2`, s.as(auth.Admin))
		history := s.call("GET "+list+"/history", "", 200, "", s.as(auth.Read)).Body.String()
		if !regexp.MustCompile(`"caller":"admin".*"operator":"night-shift".*"caller":"write"`).MatchString(history) {
			t.Errorf("the history is %s", history)
		}
	}
}

func TestGateIgnoresEveryCheck(t *testing.T) {
	s := startSecured(t)
	s.call("POST /v1/block/default/add", `{"kind":"ip","value":"198.51.100.7"}`, 200, "", s.as(auth.Write))
	status := func(visitor string) int {
		r, w := httptest.NewRequestWithContext(t.Context(), "POST", "http://shop.example/gate/default/cart", nil), httptest.NewRecorder()
		r.RemoteAddr = "127.0.0.1:9"
		for name, value := range map[string]string{
			"X-Forwarded-For": visitor, "Authorization": "Bearer the-shop's", "Origin": "https://other.example", "Sec-Fetch-Site": "cross-site",
		} {
			r.Header.Set(name, value)
		}
		s.server.ServeHTTP(w, r)
		return w.Code
	}
	redistest.Eventually(t, "the ban", func() bool { return status("198.51.100.7") == 403 })
	if got := status("198.51.100.8"); got != 200 {
		t.Errorf("an innocent visitor got %d", got)
	}
	s.call("GET /metrics", "", 200, `redoubt_gate_answers_total{answer="deny"} 1`, s.as(auth.Read))
	redistest.Eventually(t, "the hit", func() bool {
		return strings.HasPrefix(s.call("GET /v1/block/default/hits?source=manual", "", 200, "", s.as(auth.Read)).Body.String(), `{"hits":1,`)
	})
	s.call("GET /metrics", "", 200, `redoubt_gate_hits_total{list="default",source="manual"} 1`, s.as(auth.Read))
}

func TestOnlyLocalCallersWithoutTokens(t *testing.T) {
	f := start(t)
	for _, header := range []string{"Host: localhost:7379", "Host: [::1]:7379", "Origin: http://127.0.0.1:7379", "Sec-Fetch-Site: none"} {
		f.call("GET ~", "", 200, "stores", header)
	}
	for _, header := range []string{"Host: site.example", "Origin: http://site.example", "Origin: http://127.0.0.1:8000", "Origin: null", "Sec-Fetch-Site: same-site"} {
		f.call("POST ~/default/write", `{"name":"a","value":1}`, 403, "forbidden", header)
		f.call("POST /write", "a value=1", 403, "error", header)
		f.call("GET /api/v1/labels", "", 403, "error", header)
		f.call("GET /metrics", "", 403, "forbidden", header)
	}
	f.call("GET ~", "", 200, `{"stores":[]}`)
	for _, host := range []string{"", "0.0.0.0", "::", "192.0.2.1", "localhost.example"} {
		if isLoopback(host) {
			t.Errorf("%q passes for loopback", host)
		}
	}
}

func TestBusyServerRefusesQueriesButTakesBans(t *testing.T) {
	queries := api.NewSlots("queries", 1, nil)
	f := start(t, func(c *Config) { c.Queries = queries })
	// More takers than may wait: one is refused at once, which shows that the queue is full.
	ctx, leave := context.WithCancel(t.Context())
	var takers sync.WaitGroup
	defer takers.Wait()
	defer leave()
	refused := make(chan error, 100)
	for range cap(refused) {
		takers.Go(func() {
			if err := queries.Take(ctx); err != nil {
				refused <- err
			}
		})
	}
	t.Log(<-refused)
	f.call("GET ~/default/latest", "", 503, "too many queries")
	f.call("POST /v1/block/default/add", `{"kind":"user","value":"7"}`, 200, `"revision":1`)
	f.call("POST /write", "a value=1", 204, "")
}
