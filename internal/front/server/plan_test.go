package server

import (
	"fmt"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

func TestPlanRoutes(t *testing.T) {
	f := start(t) // Its planner has no Redis.
	const sensors = "GET /v1/plan/series?series=1,000&interval=1s&retention=7d"
	f.call(sensors, "", 200, `{"name":"sorted sets","working":"604.8 million points × 100 B","bytes":60480000000}`)
	f.call(sensors+"&rollup=1h:forever&rollup=1m:30d&name=lab", "", 200,
		`"command":"redoubt series create lab --layout packed --retention 7d --rollup 1m:30d --rollup 1h:forever"`)
	f.call(sensors+"&plain-readers=true&replicas=0&node-size=64GB", "", 200, `"copies":1,"node_bytes":64000000000`)
	f.call("GET /v1/plan/graph?users=100M&follows=200&active=10%25", "", 200, `"candidate":"sql"`)
	f.call("GET /v1/plan/blocklist?entries=1M&durable=true", "", 200, `"candidate":"set/sql"`)
	f.call("GET /v1/plan/choose?preset=carts&size=400GB", "", 200, `"design":"hot-cold"`)

	f.call("GET /v1/plan/series?series=1000", "", 400, "interval")
	f.call("GET /v1/plan/graph?users=many&follows=2", "", 400, "users")
	f.call("GET /v1/plan/choose", "", 400, "loss")
	f.call(sensors+"&measure=true", "", 400, "not a parameter")
}

func TestMeasuringRoutes(t *testing.T) {
	client := redistest.Start(t).Client()
	f := start(t, func(c *Config) { c.Planner = Planner{Redis: client} })
	var addresses strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&addresses, "198.18.%d.%d\n", i/250, i%250)
	}
	f.call("POST /v1/plan/blocklist?entries=1M", addresses.String(), 200, `"measurement":{"items":5000,`)
	f.call("POST /v1/plan/graph?users=1M&follows=10&sample=1000", "", 200, `"measurement":{"items":1000,`)
	f.call("POST /v1/plan/series?series=10&interval=1s", "time,name\n", 400, "")
	f.call("POST /v1/plan/series?series=10&interval=1s&sample=5", "", 400, "1,000 to 1,000,000")
	if keys := client.Keys(t.Context(), "*").Val(); len(keys) > 0 {
		t.Errorf("these are left: %q", keys)
	}
}
