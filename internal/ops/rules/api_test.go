package rules_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/redoubt/redoubt/internal/base/reach"
	"github.com/redoubt/redoubt/internal/front/promapi"
	"github.com/redoubt/redoubt/series"
)

// get asks a server about a store, with a token that reaches default and other.
func (s *site) get(v *server, store, path string) (status int, body string) {
	r := httptest.NewRequestWithContext(reach.Limit(s.Context(), reach.Reach{"series/default", "series/other"}), http.MethodGet, "/api/v1/"+path, nil)
	w := httptest.NewRecorder()
	for _, route := range promapi.New(promapi.Config{Rules: v.Manager}).Routes() {
		if route.Path == r.URL.Path {
			route.Serve(w, r, store)
		}
	}
	return w.Code, w.Body.String()
}

func TestEveryServerListsRulesAsPrometheusDoes(t *testing.T) {
	s := start(t)
	a := s.serve(group(`{alert: Hot, expr: temp>30, for: 2m, keep_firing_for: 1m, labels: {team: x}, annotations: {a: "{{ $value }}"}}`,
		`{record: twice, expr: "temp + on () temp"}`) + "- {name: h, rules: [{alert: Cold, expr: temp < 0}]}\n")
	if _, body := s.get(a, "", "rules?rule_name[]=Cold"); !strings.Contains(body, `"health":"unknown"`) {
		t.Errorf("before the first evaluation, the rules are %s", body)
	}
	s.minutes(1, warm, `temp{room="B"} 20`)
	b := s.serve("")

	const alert = `{"labels":{"alertname":"Hot","room":"A","team":"x"},"annotations":{"a":"35"},"state":"pending","activeAt":"NOW","value":"3.5e+01"}`
	const evaluated = `"evaluationTime":0,"lastEvaluation":"NOW"`
	varying := regexp.MustCompile(`("evaluationTime":)[^,]+|("lastError":"found duplicate series).*?[^\\](")`)
	for path, want := range map[string]string{
		"alerts": `{"alerts":[` + alert + `]}`,
		"rules?rule_group[]=g": `{"groups":[{"name":"g","file":"FILE","interval":60,"limit":0,` + evaluated + `,"rules":[
			{"type":"alerting","state":"pending","name":"Hot","query":"temp > 30","duration":120,"keepFiringFor":60,"labels":{"team":"x"},
			 "annotations":{"a":"{{ $value }}"},"alerts":[` + alert + `],"health":"ok",` + evaluated + `},
			{"type":"recording","name":"twice","query":"temp + on () temp","labels":{},"health":"err","lastError":"found duplicate series",` + evaluated + `}]}]}`,
	} {
		_, body := s.get(b, "", path)
		body = strings.NewReplacer(s.now().Format(time.RFC3339), "NOW", a.path, "FILE", `"evaluationTime":,`, `"evaluationTime":0,`).
			Replace(varying.ReplaceAllString(body, "$1$2$3"))
		var got struct{ Data object }
		var wanted object
		s.check(json.Unmarshal([]byte(body), &got))
		s.check(json.Unmarshal([]byte(want), &wanted))
		if diff := cmp.Diff(wanted, got.Data); diff != "" {
			t.Errorf("%s (-want +got):\n%s", path, diff)
		}
	}

	list := func(store, filter string) (names, token string) {
		status, body := s.get(b, store, "rules?"+filter)
		if status != http.StatusOK {
			return http.StatusText(status), ""
		}
		for _, match := range regexp.MustCompile(`"name":"(\w+)"|"(activeAt)"|"groupNextToken":"(\w+)"`).FindAllStringSubmatch(body, -1) {
			names, token = names+" "+match[1]+match[2], match[3]
		}
		return strings.TrimSpace(names), token
	}
	_, token := list("", "group_limit=1")
	for filter, want := range map[string]string{
		"":                                        "g Hot activeAt twice h Cold",
		"type=alert&exclude_alerts=true":          "g Hot h Cold",
		"type=record":                             "g twice",
		`match[]={team="x"}`:                      "g Hot activeAt",
		"rule_name[]=Cold&file[]=" + a.path:       "h Cold",
		`match[]={team=~"x|y",a!~"b"}`:            "g Hot activeAt",
		"file[]=another":                          "",
		"group_limit=1&type=alert":                "g Hot activeAt",
		"group_limit=1&group_next_token=" + token: "h Cold",
		"group_limit=1&group_next_token=gone":     "Bad Request",
		"group_limit=0":                           "Bad Request",
		"type=both":                               "Bad Request",
		"match[]={":                               "Bad Request",
	} {
		if got, _ := list("", filter); got != want {
			t.Errorf("%s gave %q, want %q", filter, got, want)
		}
	}
	for store, want := range map[string]string{"other": "", "secret": "Forbidden"} {
		if got, _ := list(store, ""); got != want {
			t.Errorf("store %s gave %q, want %q", store, got, want)
		}
	}
}

func TestARulesErrorNamesNoOtherStore(t *testing.T) {
	s := start(t)
	must(s.db.Create(t.Context(), "secret", series.Settings{}))
	v := s.serve("# redoubt-store: other\n" + group(hot))
	s.round()
	if _, body := s.get(v, "other", "rules"); !strings.Contains(body, "there is no store other") || strings.Contains(body, "secret") {
		t.Errorf("the rules are %s", body)
	}
}
