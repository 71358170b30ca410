package server

import (
	"encoding/json"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

// blocks asks the gate, as a gateway on this machine would.
func (f fixture) blocks(list, visitor string) bool {
	w := f.askGate(list, visitor)
	if w.Code != 200 && w.Code != 403 || w.Body.Len() > 0 {
		f.Fatalf("the gate gave %d %s", w.Code, w.Body)
	}
	return w.Code == 403
}

func (f fixture) askGate(list, visitor string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(get, "http://site.example/gate/"+list+"//a/../b", nil), httptest.NewRecorder()
	r.RemoteAddr = "127.0.0.1:5000"
	r.Header.Set("Origin", "http://elsewhere.example")
	r.Header.Set("X-Forwarded-For", visitor)
	f.server.ServeHTTP(w, r)
	return w
}

func TestLifeOfAList(t *testing.T) {
	f := start(t)
	const ban, key = `{"kind":"IP","value":"192.0.2.0/24","for":"1h","operator":"ops"}`, "Idempotency-Key: one"
	f.call("GET /v1/block", "", 200, `{"lists":[]}`)
	f.call("PUT /v1/block/edge", `{"plain_sets":true}`, 200, `"authority":"redis"`)
	f.call("PUT /v1/block/edge", "", 409, "conflict")
	f.call("POST /v1/block/edge/add", ban, 200, `"revision":1,"replaced":[]`, key)
	f.call("POST /v1/block/edge/add", ban, 200, `"revision":1,"repeated":true`, key)
	f.call("POST /v1/block/edge/remove", `{"kind":"ip","value":"192.0.2.0/24"}`, 409, "conflict", key)
	f.call("POST /v1/block/edge/allow", `{"kind":"ip","value":"192.0.2.7"}`, 200, `"blocked":false`)
	f.call("GET /v1/block/edge/check?kind=ip&value=192.0.2.1&value=198.51.100.1", "", 200, `"value":"198.51.100.1","blocked":false,"entries":[]`)
	f.call("GET /v1/block/edge/list?limit=1", "", 200, `"next"`)
	f.call("GET /v1/block/edge/count?action=allow", "", 200, `{"entries":1,`)
	f.call("GET /v1/block/edge/history?kind=ip&value=192.0.2.0/24", "", 200, `"operator":"ops"`)
	f.call("GET /v1/block/edge/hits", "", 200, `{"hits":0,"sources":[],"entries":[]}`)
	f.call("GET /v1/block/edge/hits?limit=1001", "", 400, "1000 entries")
	if left := f.call("GET /v1/block/edge/export", "", 200, "192.0.2.6\n192.0.2.8/29\n").Header().Get(leftOutHeader); left != "1" {
		t.Errorf("the export left out %q", left)
	}
	tag := f.call("GET /v1/block/edge/export?format=nft", "", 200, "192.0.2.8/29").Header().Get("ETag")
	f.call("GET /v1/block/edge/export?format=nft", "", 304, "", `If-None-Match: "other", `+tag)
	f.call("POST /v1/block/edge/verify", "", 200, `"entries":2,`)
	f.call("POST /v1/block/edge/sync", "", 200, `"entries":2,`)

	redistest.Eventually(t, "the gate to have the list", func() bool { return f.blocks("edge", "192.0.2.1") && !f.blocks("edge", "192.0.2.7") })
	redistest.Eventually(t, "the list to load", func() bool {
		return strings.Contains(f.call("GET /v1/block/edge", "", 200, `"mirror":{`).Body.String(), `"loaded":true`)
	})
	if f.askGate("absent", "192.0.2.1").Code != 404 || f.askGate("%00", "192.0.2.1").Code != 404 {
		t.Error("the gate answers for a list that does not exist")
	}
	f.call("DELETE /v1/block/edge", "", 409, "is in use by a gate")
	f.call("DELETE /v1/block/edge?force=true", "", 200, `{"dropped":"edge"}`)
	redistest.Eventually(t, "the gate to forget the list", func() bool { return f.askGate("edge", "192.0.2.1").Code == 404 })
	f.call("GET /v1/block/edge/export", "", 404, "there is no list edge")
}

func TestIdsSurviveByteForByte(t *testing.T) {
	f := start(t)
	f.call("POST /v1/block/default/add", `{"kind":"user","value":{"base64":"Yf8="}}`, 200, `"value":{"base64":"Yf8="},"blocked":true`)
	f.call("GET /v1/block/default/check?kind=user&value=a%FF", "", 200, `"blocked":true`)
	f.call("POST /v1/block/default/add", `{"kind":"user","value":" a,b/c"}`, 200, `"blocked":true`)
	f.call("GET /v1/block/default/check?kind=user&value=+a,b/c", "", 200, `"blocked":true`)
	f.call("POST /v1/block/default/check", `{"kind":"user","values":[{"base64":"Yf4="}]}`, 200, `"blocked":false`)
	for _, value := range []string{`"a\ud800"`, `7`, `{}`} {
		f.call("POST /v1/block/default/add", `{"kind":"user","value":`+value+`}`, 400, "is not a value")
	}
	f.call("POST /v1/block/default/check", `{"kind":"user","values":[`+strings.Repeat(`"a",`, maxCheckBatch)+`"a"]}`, 413, "split it")
}

func TestImportingAList(t *testing.T) {
	f := start(t)
	f.call("POST /v1/block/default/import?source=feed", "# feed\n192.0.2.1\t5\n10.0.0.1\t2\n", 200, `"read":1,"skipped":1,"bad":0`)
	f.call("POST /v1/block/default/import", "deny 192.0.2.2;\ndeny nowhere;\n", 422, `"faults":[{"line":2,`)
	f.call("POST /v1/block/default/import?source=feed&replace=true", "", 400, "?force")
	f.call("POST /v1/block/default/import", "src,dst\n192.0.2.3,192.0.2.4\n", 400, "?column")
	f.call("POST /v1/block/absent/import", "192.0.2.1\n", 404, "no list absent")
	f.call("GET /v1/block/default/count", "", 200, `{"entries":2,`)

	r, w := httptest.NewRequest(post, "http://127.0.0.1/v1/block/default/import", nil), httptest.NewRecorder()
	r.ContentLength = maxBoundedFile + 1
	f.server.ServeHTTP(w, r)
	if w.Code != 413 {
		t.Errorf("too large a file gave %d", w.Code)
	}
}

func TestListsWithoutRedis(t *testing.T) {
	f := start(t)
	const ban = `{"kind":"ip","value":"192.0.2.1"}`
	f.call("PUT /v1/block/kept", `{"authority":"sql"}`, 200, "sql")
	f.call("POST /v1/block/default/add", ban, 200, `"blocked":true`)
	redistest.Eventually(t, "the ban", func() bool { return f.blocks("default", "192.0.2.1") })

	f.redis.Kill()
	f.call("POST /v1/block/kept/add", ban, 202, `"unpublished":"`)
	f.call("POST /v1/block/default/add", ban, 503, "error")
	f.call("GET /v1/block/default", "", 200, `"mirror":{"loaded":true,"revision":1,`)

	f.redis.Restart()
	redistest.Eventually(t, "the ban to be published", func() bool { return f.blocks("kept", "192.0.2.1") })
	if !f.blocks("default", "192.0.2.1") {
		t.Error("the gate gave up a list that Redis lost")
	}
}

func TestDescriptionOfLists(t *testing.T) {
	f := start(t)
	var document struct {
		Paths map[string]map[string]struct {
			Responses   map[string]json.RawMessage
			RequestBody json.RawMessage
		}
	}
	if err := json.Unmarshal(f.call("GET /openapi.json", "", 200, `"name":"keep-private"`).Body.Bytes(), &document); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"add", "allow", "remove", "import"} {
		if op := document.Paths["/v1/block/{list}/"+name]["post"]; op.RequestBody == nil || op.Responses["200"] == nil || op.Responses["202"] == nil {
			t.Errorf("%s is described as %s", name, op)
		}
	}
}
