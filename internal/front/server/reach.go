package server

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"github.com/redoubt/redoubt/internal/base/reach"
)

// forAnyReach has the operations that name no store and yet are open to any reach. Each
// has nothing of a store in its reply, or leaves out what the caller does not reach.
var forAnyReach = []string{
	"health", "ready", "token", "alerts", "series-stores", "block-lists", "graph-graphs",
	"plan-series", "plan-graph", "plan-blocklist", "plan-choose",
}

// checkReach takes an operation that names no store for one on the whole server, so that
// a new route starts closed.
func checkReach(op *huma.Operation, r *http.Request) error {
	has := reach.Of(r.Context())
	store, list, graph := r.PathValue("store"), r.PathValue("list"), r.PathValue("graph")
	switch {
	case op.OperationID == "series-adopt", op.OperationID == "graph-adopt":
		return has.CheckAll() // It reads any key, those of other stores too.
	case op.OperationID == "series-migrate" && r.URL.Query().Get("to") != "":
		return cmp.Or(has.Check(reach.Series, store), has.Check(reach.Series, r.URL.Query().Get("to")))
	case store != "":
		return has.Check(reach.Series, store)
	case list != "":
		return has.Check(reach.Block, list)
	case graph != "":
		return has.Check(reach.Graph, graph)
	case slices.Contains(forAnyReach, op.OperationID):
		return nil
	}
	return has.CheckAll()
}

// holder is what a caller may learn of its own token.
type holder struct {
	Name string      `json:"name,omitempty" doc:"Absent if the server has no tokens"`
	On   reach.Reach `json:"on" doc:"What it reaches: series/NAME, block/NAME, graph/NAME, the same with * for a name, or *"`
}
