package server

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/base/reach"
	"github.com/redoubt/redoubt/internal/front/auth"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

// startWithTeams has a store, a list and a graph called ours, and others called theirs.
// It returns the headers of an admin of the first three, and of an admin of all.
func startWithTeams(t *testing.T) (f fixture, ours, all string) {
	path := filepath.Join(t.TempDir(), "tokens.toml")
	header := func(name string, on ...string) string {
		_, secret, err := auth.Create(path, name, []auth.Access{auth.Admin}, on)
		if err != nil {
			t.Fatal(err)
		}
		return "Authorization: Bearer " + secret
	}
	ours, all = header("team", "series/ours", "series/planned", "block/ours", "graph/ours"), header("ops", reach.Everything)
	tokens, err := auth.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	f = start(t, func(c *Config) { c.Tokens = func() auth.Tokens { return tokens } })
	for _, name := range []string{"ours", "theirs"} {
		for _, kind := range []string{"series", "block", "graph"} {
			f.call("PUT /v1/"+kind+"/"+name, "", 200, "", all)
		}
	}
	f.call("POST ~/theirs/write", `{"name":"temp","value":1}`, 200, "", all)
	return f, ours, all
}

func TestEveryOperationKeepsToTheTokensReach(t *testing.T) {
	f, ours, _ := startWithTeams(t)
	var wholeServer []string
	for pattern, op := range f.operations() {
		named := func(name string) string { return regexp.MustCompile(`\{\w+\}`).ReplaceAllString(pattern, name) }
		switch {
		case slices.Contains(forAnyReach, op.OperationID):
		case !strings.Contains(pattern, "{") || strings.HasSuffix(pattern, "/adopt"):
			wholeServer = append(wholeServer, op.OperationID)
			f.call(named("ours"), "", 403, "use one that reaches *", ours)
		default:
			f.call(named("theirs"), "", 403, "/theirs", ours)
			f.call(named("absent"), "", 403, "/absent", ours)
			f.call(named("ours")+"?unknown=1", "", 400, "not a parameter", ours) // That check comes next.
		}
	}
	slices.Sort(wholeServer)
	const want = "backup-list backup-take doctor-examine doctor-risks graph-adopt plan-measure-blocklist plan-measure-graph plan-measure-series series-adopt vitals"
	if got := strings.Join(wholeServer, " "); got != want {
		t.Errorf("the operations on the whole server are %s", got)
	}
	f.call("POST ~/ours/migrate?to=theirs", "", 403, "series/theirs", ours)
	f.call("POST ~/ours/migrate?to=planned&to=theirs", "", 400, "given 2 times", ours)
}

func TestEveryProtocolKeepsToTheTokensReach(t *testing.T) {
	f, ours, _ := startWithTeams(t)
	for _, p := range f.server.config.Protocols {
		for _, route := range p.Routes() {
			if route.Access != auth.Open {
				f.call(route.Method+" /stores/theirs"+route.Path, "", 403, "series/theirs", ours)
			}
		}
	}
	f.call("GET /api/v1/labels", "", 403, "series/default", ours)
	f.call("POST /write", "a value=1", 403, "series/default", ours)
	f.call("POST /stores/ours/write", "a value=1", 204, "", ours)
	f.call("GET /stores/ours/api/v1/label/__name__/values", "", 200, `["a"]`, ours)
}

func TestATokenHearsOfNothingElse(t *testing.T) {
	f, ours, all := startWithTeams(t)
	for _, name := range []string{"ours", "theirs"} {
		f.call("POST /v1/block/"+name+"/add", `{"kind":"ip","value":"198.51.100.7"}`, 200, "", all)
		redistest.Eventually(t, "a denial", func() bool { return f.askGate(name, "198.51.100.7").Code == 403 })
	}
	for _, name := range []string{"ours", "theirs"} {
		redistest.Eventually(t, "its hit", func() bool {
			return strings.HasPrefix(f.call("GET /v1/block/"+name+"/hits", "", 200, "", all).Body.String(), `{"hits":1,`)
		})
		f.call("POST ~/"+name+"/write", `{"name":"early","time":"2200-01-01","value":1}`, 422, "ahead", all)
	}
	f.server.config.Watcher.Round(t.Context())
	f.call("GET /v1/token", "", 200, `{"name":"team","on":["series/ours",`, ours)
	f.call("GET ~/planned", "", 404, `use one of: ours"`, ours)
	for _, metric := range []string{"redoubt_list_hits", "redoubt_gate_hits_total"} {
		f.call("GET /metrics", "", 200, metric+`{list="theirs",source="manual"} 1`, all)
		f.call("GET /metrics", "", 200, metric+`{list="ours",source="manual"} 1`, ours)
	}
	for request, want := range map[string]string{
		"GET ~": `["ours"]`, "GET /v1/block": `["ours"]`, "GET /v1/graph": `["ours"]`,
		"GET ~/ours/count?selector=temp": "no series in store ours",
		"GET /v1/alerts":                 `"subject":"store ours, guard ahead"`,
		"GET /metrics":                   `redoubt_alert{kind="refusals",subject="store ours, guard ahead"} 1`,
	} {
		f.call(request, "", 200, "theirs", all)
		if reply := f.call(request, "", 200, want, ours).Body.String(); regexp.MustCompile(`theirs|_watch|redoubt_redis|go_|http_`).MatchString(reply) {
			t.Errorf("%s gave %s", request, reply)
		}
	}
}
