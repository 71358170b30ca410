package server

import (
	"context"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/doctor"
)

func TestDoctor(t *testing.T) {
	var f fixture
	f = start(t, func(c *Config) {
		c.Doctor = func(ctx context.Context, options doctor.Options) (doctor.Report, error) {
			return doctor.Examine(ctx, f.redis.Client(), options)
		}
	})
	client := f.redis.Client()
	const fill = `for t = 1767225600, 1767227600 do redis.call('zadd', 'temp:1', t, t .. ':1.5'); redis.call('set', 'k' .. t, 'v') end return 0`
	if err := client.Eval(t.Context(), fill, nil).Err(); err != nil {
		t.Fatal(err)
	}

	f.call("GET /v1/doctor/risks", "", 200, `{"crash":{"loss":"everything"`)
	f.call("GET /v1/doctor?quick=true", "", 200, `"skipped":["big-keys"`)
	if strings.Contains(client.Info(t.Context(), "commandstats").Val(), "cmdstat_scan") {
		t.Error("a quick look scanned keys")
	}
	f.call("GET /v1/doctor", "", 200, `"command":["redoubt","series","adopt","temp:{id}"]`)
	f.call("GET /v1/doctor?max-keys=10", "", 200, `"complete":false`)
	f.call("GET /v1/doctor?rate=-1", "", 400, "?rate")

	f.redis.Kill()
	f.call("GET /v1/doctor/risks", "", 503, "try_again")
}
