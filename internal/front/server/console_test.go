package server

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestConsoleOpensFromAnyLinkWithNoToken(t *testing.T) {
	s := startSecured(t)
	page := s.call("GET /", "", 200, `src="console/main.js"`, "Sec-Fetch-Site: cross-site").Header()
	if policy := page.Get("Content-Security-Policy"); !strings.Contains(policy, "default-src 'none'") || !strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the policy is %q", policy)
	}
	script := s.call("GET /console/main.js", "", 200, "import").Header()
	if mediaType := script.Get("Content-Type"); !strings.HasPrefix(mediaType, "text/javascript") {
		t.Errorf("a module is sent as %q", mediaType)
	}
	s.call("GET /console/main.js", "", 304, "", "If-None-Match: "+script.Get("Etag"))
	s.call("GET /console/api.js", "", 200, "", "If-None-Match: "+script.Get("Etag"))
	s.call("GET /console/", "", 404, "GET /routes")

	if challenges := s.call("GET ~", "", 401, "", "X-Requested-With: fetch").Header().Values("Www-Authenticate"); len(challenges) != 1 || !strings.HasPrefix(challenges[0], "Bearer") {
		t.Errorf("a script is challenged with %q", challenges)
	}
}

func TestMemoryOfListsAndGraphs(t *testing.T) {
	f := start(t)
	f.call("POST /v1/block/default/import", "198.51.100.7\n", 200, `"added":1`)
	f.call("PUT /v1/block/default-2", "", 200, "")
	f.call("POST /v1/block/default-2/import", "198.51.100.8\n", 200, `"added":1`)
	client := f.redis.Client()
	var want int64
	for _, key := range client.Keys(t.Context(), "rd:block:{default}:*").Val() {
		want += client.MemoryUsage(t.Context(), key).Val()
	}
	var list struct{ Bytes int64 }
	if err := json.Unmarshal(f.call("GET /v1/block/default?memory=true", "", 200, "").Body.Bytes(), &list); err != nil || list.Bytes < want*9/10 || list.Bytes > want*11/10 || want == 0 {
		t.Errorf("the list takes %d bytes, and its keys %d (%v)", list.Bytes, want, err)
	}
	if unasked := f.call("GET /v1/block/default", "", 200, "").Body.String(); strings.Contains(unasked, "bytes") {
		t.Errorf("memory was measured unasked: %s", unasked)
	}

	f.call("POST /v1/graph/default/import", "follower,followee\na,b\nb,a\nc,a\n", 200, "")
	f.call("GET /v1/graph/default?memory=true", "", 200, `"follows":3`)
}
