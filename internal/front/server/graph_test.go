package server

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/front/api/graphapi"
	"github.com/redoubt/redoubt/internal/front/auth"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

func TestLifeOfAGraph(t *testing.T) {
	for _, authority := range []string{"redis", "sql"} {
		t.Run(authority, func(t *testing.T) {
			f := start(t)
			f.call("GET /v1/graph", "", 200, `{"graphs":[]}`)
			f.call("PUT /v1/graph/g", `{"authority":"`+authority+`","max_following":2}`, 200, `"max_following":2`)
			f.call("PUT /v1/graph/g", "", 409, "conflict")
			f.call("POST /v1/graph/g/follow", `{"follower":"1","followee":"2","at":1767225600}`, 200, `{"follower":"1","followee":"2","changed":true}`)
			f.call("POST /v1/graph/g/follow", `{"follower":"1","followee":"2"}`, 200, `"changed":false`)
			f.call("POST /v1/graph/g/import", "from,to,time\n1,3,2026-01-02\n2,3,2026-01-03\n2,1,2026-01-04\n", 200, `"followed":3,`)
			f.call("POST /v1/graph/g/follow", `{"follower":"1","followee":"4"}`, 409, `"reason":"limit"`)

			f.call("GET /v1/graph/g/counts?user=1", "", 200, `{"following":2,"followers":1}`)
			f.call("GET /v1/graph/g/check?user=1&other=2&other=4", "", 200, `[{"id":"2","follows":true},{"id":"4","follows":false}]`)
			f.call("POST /v1/graph/g/relations", `{"user":"1","others":["2","4"]}`, 200,
				`[{"id":"2","following":"2026-01-01T00:00:00Z","followed_by":"2026-01-04T00:00:00Z","mutual":true},{"id":"4","mutual":false}]`)
			f.call("GET /v1/graph/g/mutuals?user=1", "", 200, `[{"id":"2","since":"2026-01-01T00:00:00Z"}]`)
			f.call("GET /v1/graph/g/common?user=1&other=2", "", 200, `[{"id":"3","since":"2026-01-02T00:00:00Z"}]`)
			f.call("GET /v1/graph/g/followees-who-follow?user=1&other=3", "", 200, `[{"id":"2","since":"2026-01-01T00:00:00Z"}]`)
			f.call("GET /v1/graph/g/following?user=3", "", 200, `{"users":[],"total":0}`)
			var page graphapi.Listing
			if err := json.Unmarshal(f.call("GET /v1/graph/g/followers?user=3&limit=1&cursor=", "", 200, `[{"id":"2"`).Body.Bytes(), &page); err != nil {
				t.Fatal(err)
			}
			f.call("GET /v1/graph/g/followers?user=3&cursor="+page.Next, "", 200, `{"users":[{"id":"1","since":"2026-01-02T00:00:00Z"}],"total":2}`)

			f.call("POST /v1/graph/g/remove?user=2", "", 200, `{"user":"2","removed":3}`)
			f.call("GET /v1/graph/g/export", "", 200, "time\n1,3,2026-01-02T00:00:00Z\n")
			f.call("GET /v1/graph/g/export?format=jsonl", "", 200, `{"follower":"1","followee":"3","time":"2026-01-02T00:00:00Z"}`)
			f.call("POST /v1/graph/g/verify", "", 200, `"users":2,"follows":1,"halves":0,"counts":0,"keys":0,"copies":0,"repaired":0`)
			f.call("GET /v1/graph/g?memory=true", "", 200, `"bytes":`)
			f.call("DELETE /v1/graph/g", "", 200, `{"dropped":"g"}`)
			f.call("GET /v1/graph/g/export", "", 404, "no graph g")
		})
	}
}

func TestBlocksAndRequests(t *testing.T) {
	f := start(t)
	const at, since = `,"at":"2026-01-01"}`, `"2026-01-01T00:00:00Z"`
	change := func(action, body string, status int, want string) {
		t.Helper()
		f.call("POST /v1/graph/default/"+action, body, status, want)
	}
	change("private", `{"user":1}`, 200, `{"user":"1","changed":true}`)
	change("follow", `{"follower":2,"followee":1`+at, 200, `{"follower":"2","followee":"1","changed":true,"requested":true}`)
	f.call("GET /v1/graph/default/requests?user=1", "", 200, `{"users":[{"id":"2","since":`+since+`}],"total":1}`)
	f.call("GET /v1/graph/default/sent-requests?user=2", "", 200, `[{"id":"1"`)
	f.call("GET /v1/graph/default/relations?user=2&other=1", "", 200, `{"id":"1","mutual":false,"requested":`+since+`,"private":true}`)
	f.call("GET /v1/graph/default/relations?user=1&other=2", "", 200, `{"id":"2","mutual":false,"requested_by":`+since+`}`)
	change("approve", `{"user":1,"other":2}`, 200, `{"user":"1","other":"2","changed":true}`)
	change("reject", `{"user":1,"other":2}`, 200, `"changed":false`)
	change("withdraw", `{"user":2,"other":1}`, 200, `"changed":false`)
	change("follow", `{"follower":3,"followee":2`+at, 200, `"changed":true}`)

	const counted = `{"users":[{"id":"1","following":0,"followers":1},{"id":"2","following":1,"followers":1}]}`
	f.call("GET /v1/graph/default/counts-each?user=1&user=2", "", 200, counted)
	change("counts-each", `{"users":[1,2]}`, 200, counted)
	const sampled = `[{"id":"1","users":[{"id":"2","since":` + since + `}],"total":1},{"id":"4","users":[],"total":0}]`
	f.call("GET /v1/graph/default/followees-who-follow-each?user=3&other=1&other=4&limit=1", "", 200, sampled)
	change("followees-who-follow-each", `{"user":3,"others":[1,4]}`, 200, sampled)
	change("followees-who-follow-each", `{"user":3,"others":[1],"limit":101}`, 400, "from 1 to 100")

	change("mute", `{"user":3,"other":2`+at, 200, `"changed":true`)
	change("block", `{"user":3,"other":2`+at, 200, `"changed":true`)
	change("follow", `{"follower":2,"followee":3}`, 409, `"kind":"conflict","reason":"blocked"`)
	f.call("GET /v1/graph/default/relations?user=3&other=2", "", 200, `{"id":"2","mutual":false,"blocking":`+since+`,"muting":`+since+`}`)
	f.call("GET /v1/graph/default/relations?user=2&other=3", "", 200, `{"id":"3","mutual":false,"blocked_by":`+since+`}`)
	for _, kind := range []string{"block", "mute"} {
		f.call("GET /v1/graph/default/"+kind+"s?user=3", "", 200, `[{"id":"2"`)
		change("un"+kind, `{"user":3,"other":2}`, 200, `"changed":true`)
	}
	change("public", `{"user":1,"other":2}`, 400, "give one id")
	change("public", `{"user":1}`, 200, `"changed":true`)
	change("block", `{"follower":1,"followee":2}`, 400, "the fields are user, other, at")
}

func TestABatchOfChanges(t *testing.T) {
	f := start(t)
	const apply, follow = "POST /v1/graph/default/apply", `{"action":"follow","user":1,"other":2}`
	f.call(apply, `[`+follow+`,{"action":"befriend","user":1,"other":3}]`, 400, `change 1: \"befriend\" is not an action`)
	f.call(apply, `[`+follow+`,{"user":1,"other":3}]`, 400, "is missing")
	f.call(apply, `[`+strings.Repeat(follow+",", graph.MaxBatch)+follow+`]`, 413, "at most 1000")
	f.call(apply, `[]`, 200, `{"results":[],"failed":0}`)
	f.call("GET /v1/graph", "", 200, `{"graphs":[]}`)

	const batch, key = `[` + follow + `,` + follow + `,{"action":"block","user":3,"other":1},{"action":"follow","user":1,"other":3}]`, "Idempotency-Key: one"
	const results = `{"results":[{"changed":true},{"changed":false},{"changed":true},{"changed":false,"error":{"kind":"conflict","reason":"blocked"`
	f.call(apply, batch, 200, results, key)
	f.call(apply, `{"action":"unfollow","user":1,"other":2}`, 200, `{"results":[{"changed":true}],"failed":0}`)
	f.call(apply, batch, 200, results, key)
	f.call("GET /v1/graph/default/counts?user=1", "", 200, `"following":0`)
}

func TestARepeatedFollowUndoesNothing(t *testing.T) {
	f := start(t)
	const key, edge = "Idempotency-Key: one", `{"follower":"a","followee":"b"}`
	f.call("POST /v1/graph/default/follow", edge, 200, `"changed":true`, key)
	f.call("POST /v1/graph/default/unfollow", edge, 200, `"changed":true`)
	f.call("POST /v1/graph/default/follow", edge, 200, `"changed":true`, key)
	f.call("GET /v1/graph/default/check?user=a&other=b", "", 200, `"follows":false`)
	f.call("POST /v1/graph/default/unfollow", edge, 409, "conflict", key)
	f.call("POST /v1/graph/default/follow", `{"follower":"a","followee":"b","at":"now-1h"}`, 400, "absolute time", "Idempotency-Key: two")
}

func TestUserIdsStayText(t *testing.T) {
	f := start(t)
	for _, id := range []string{"..", "/", "a/b?c#d", "a,b", "a+b c", "%2F", "-1", "007", "18446744073709551615", "é\ufffd"} {
		quoted, escaped := `"`+id+`"`, url.QueryEscape(id)
		f.call("POST /v1/graph/default/follow", fmt.Sprintf(`{"follower":"ada","followee":%s}`, quoted), 200, `"changed":true`)
		f.call("GET /v1/graph/default/check?user=ada&other="+escaped, "", 200, `[{"id":`+quoted+`,"follows":true}]`)
		f.call("POST /v1/graph/default/remove?user="+escaped, "", 200, `{"user":`+quoted+`,"removed":1}`)
	}
	for _, id := range []string{"0", "-1001", "9007199254740993", "18446744073709551615", "18446744073709551616"} {
		f.call("POST /v1/graph/default/follow", `{"follower":"ada","followee":`+id+`}`, 200, `"followee":"`+id+`","changed":true`)
		f.call("POST /v1/graph/default/check", `{"user":"ada","others":[`+id+`,"`+id+`"]}`, 200, `[{"id":"`+id+`","follows":true},{"id":"`+id+`","follows":true}]`)
	}
	for id, want := range map[string]string{`1.0`: "plain digits", `1e3`: "plain digits", `-0`: "plain digits", `1.8446744073709552e19`: "plain digits", `true`: "not an id", `"a\ud800"`: "surrogate", `null`: "empty", `"a\n"`: "control", `"ada"`: "themselves"} {
		f.call("POST /v1/graph/default/follow", `{"follower":"ada","followee":`+id+`}`, 400, want)
	}
	f.call("GET /v1/graph/default/counts", "", 400, "?user")
	f.call("POST /v1/graph/default/check", `{"user":"a"}`, 400, "nobody")
	f.call("POST /v1/graph/default/check", `{"user":"a","others":[`+strings.Repeat(`"b",`, graph.MaxPage)+`"b"]}`, 413, "too many")
}

func TestLoadingAGraph(t *testing.T) {
	f := start(t)
	f.call("POST /v1/graph/default/import", "from,to\n1,2\nNULL,2\n", 422, `"faults":[{"line":3,`)
	f.call("POST /v1/graph/default/import?header=perhaps", "1,2\n", 400, "?header")
	f.call("POST /v1/graph/default/import?replace=true", "", 400, "no follows")
	f.call("POST /v1/graph/absent/import", "1,2\n", 404, "no graph absent")

	if err := f.redis.Client().SAdd(t.Context(), "in:2", "3").Err(); err != nil {
		t.Fatal(err)
	}
	f.call("POST /v1/graph/default/adopt?pattern=in:{id}", "", 400, "?members")
	f.call("POST /v1/graph/default/adopt?pattern=in:{id}&source=x", "", 400, "not a parameter")
	f.call("POST /v1/graph/default/adopt?pattern=in:{id}&members=followers", "", 200, `"followed":1,`)
	f.call("GET /v1/graph/default/counts?user=2", "", 200, `"followers":2`)
}

func TestGraphsWithoutRedis(t *testing.T) {
	f := start(t)
	const edge = `{"follower":"a","followee":"b"}`
	f.call("PUT /v1/graph/kept", `{"authority":"sql"}`, 200, `"idle_after":"1d"`)
	f.redis.Kill()
	f.call("POST /v1/graph/kept/follow", edge, 202, `"unpublished":"`)
	f.call("GET /v1/graph/kept/counts?user=b", "", 200, `"followers":1`)
	f.call("POST /v1/graph/default/follow", edge, 503, "error")
	f.call("POST /v1/graph/kept/apply", `[{"action":"block","user":"b","other":"a"}]`, 503, `"graph_apply":{"results":[{"changed":true,"unpublished":`)
	f.call("POST /v1/graph/kept/block", `{"user":"b","other":"a"}`, 503, `"kind":"outcome_unknown","message":"the change is stored`)
	f.call("POST /v1/graph/kept/follow", edge, 409, `"reason":"blocked"`)

	f.redis.Restart()
	redistest.Eventually(t, "the upkeep to empty the outbox", func() bool {
		info, err := f.server.config.Graph.Info(t.Context(), "kept", false)
		return err == nil && info.Pending == 0
	})
}

func TestDescriptionOfGraphs(t *testing.T) {
	f := start(t)
	for _, want := range []string{`"name":"follower-column"`, `"$ref":"#/components/schemas/GraphChange"`, `"$ref":"#/components/schemas/GraphCheck"`, `{"description":"Stands for its digits`} {
		f.call("GET /openapi.json", "", 200, want)
	}
	for path, item := range f.server.api.OpenAPI().Paths {
		name, ours := strings.CutPrefix(path, "/v1/graph/{graph}/")
		if !ours || item.Post == nil {
			continue
		}
		if takesBody := name != "verify" && name != "remove" && name != "adopt" && name != "accept"; takesBody != (item.Post.RequestBody != nil) {
			t.Errorf("%s is described with the body %v", name, item.Post.RequestBody)
		}
		if publishes := accessOf(item.Post) == auth.Write && name != "remove" && name != "import"; publishes != (item.Post.Responses["202"] != nil) {
			t.Errorf("%s is described with the responses %v", name, item.Post.Responses)
		}
	}
}
