package redistest

import (
	"os"
	"testing"

	"github.com/redis/go-redis/v9"
)

// TimeSeries returns a client of the server at $REDOUBT_TEST_TIMESERIES_URL, which has
// RedisTimeSeries, or skips the test. That server is shared, so the test must keep to
// a key prefix. Those keys are removed before and after it.
func TimeSeries(t *testing.T, prefix string) *redis.Client {
	t.Helper()
	url := os.Getenv("REDOUBT_TEST_TIMESERIES_URL")
	if url == "" {
		t.Skip("set REDOUBT_TEST_TIMESERIES_URL to a server that has RedisTimeSeries")
	}
	options, err := redis.ParseURL(url)
	must(t, "read REDOUBT_TEST_TIMESERIES_URL", err)
	client := redis.NewClient(options)
	empty := func() {
		for _, key := range client.Keys(ctx, prefix+":*").Val() {
			client.Unlink(ctx, key)
		}
	}
	empty()
	t.Cleanup(func() { empty(); client.Close() })
	limitArguments(t, client)
	return client
}
