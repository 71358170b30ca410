package server

import (
	"testing"

	"github.com/redoubt/redoubt/internal/front/auth"
)

func TestTheGuardsOfAListNameTheirParameters(t *testing.T) {
	f := start(t)
	const rules = "allow 192.0.2.128/25;\ndeny 192.0.2.0/24;\n"
	f.call("PUT /v1/block/edge", `{"plain_sets":true}`, 200, `"list":"edge"`)
	f.call("POST /v1/block/edge/import?force=true", rules, 400, "?with-allowances=true, or leave them out with ?bans-only=true")
	f.call("POST /v1/block/edge/import?bans-only=true", rules, 200, `"ignored_allowances":1,"not_in_plain_sets":1`)
	f.call("POST /v1/block/edge/import?with-allowances=true", rules, 200, `"added":1`)
	f.call("GET /v1/block/edge/export", "", 200, "192.0.2.0/25\n")

	f.call("POST /v1/block/edge/allow", `{"kind":"ip","value":"0.0.0.0/0"}`, 400, "(?force=true)", `"parameter":"force"`)
	f.call("POST /v1/block/edge/add?force=true", `{"kind":"ip","value":"12.0.0.0/7"}`, 200, `"not_in_plain_set":true`)
	f.call("POST /v1/block/edge/add", `{"kind":"ip","value":"14.0.0.0/7","force":true}`, 200, `"blocked":true`)
	f.call("GET /v1/block/edge/history?kind=ip&value=13.0.0.1", "", 200, `"covering":[{"kind":"ip","value":"12.0.0.0/7"`)
}

func TestAPreviewShowsEntriesOnlyToReaders(t *testing.T) {
	s := startSecured(t)
	const replace = "POST /v1/block/default/import?replace=true"
	s.call(replace, "198.51.100.7\n", 200, `"added":1`, s.as(auth.Write))
	s.call(replace+"&dry-run=true", "198.51.100.8\n", 200, `"removals":[{"kind":"ip","value":"198.51.100.7"`, s.as(auth.Admin))
	s.call(replace+"&dry-run=true", "198.51.100.8\n", 200, `"removals":[]`, s.as(auth.Write))
	s.call(replace+"&expect=1", "198.51.100.8\n", 409, "changed since the preview", s.as(auth.Write))
}
