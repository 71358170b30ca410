package server

import "testing"

func TestAnImportThatFindsNothingIsRefusedWithItsReport(t *testing.T) {
	f := start(t)
	f.call("POST /v1/series/default/import", "", 400, `"import":{"store":"default","stored":0`)
	f.call("POST /v1/block/default/import?skip-bad=true", "10.0.0.1\n", 400, `"block_import":`)
	f.call("POST /v1/graph/default/import", "follower,followee\nada,ada\n", 400, `"graph_import":`)
}

func TestPreviewingAnImportOfPoints(t *testing.T) {
	f := start(t)
	const file = "time,temp\n2026-03-01T00:00:00Z,20\n"
	f.call("POST /v1/series/default/import?dry-run=true", file, 200, `"dry_run":true,"stored":1`)
	f.call("POST /v1/series/default/import?dry-run=true", file, 200, `"flags":[`)
	f.call("POST /v1/series/default/import?dry-run=true", file+"2099-01-01T00:00:00Z,21\n", 422, `"refused":{"ahead":1}`)
	f.call("GET /v1/series", "", 200, `{"stores":[]}`)
}
