package cli_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/front/cli"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/sqltest"
)

type served struct {
	URL     string `json:"url"`
	GateURL string `json:"gate_url"`
	RESPURL string `json:"resp_url"`
}

// serve returns once the command says that it is ready.
func serve(t *testing.T, url string, args ...string) served {
	ready, _ := serveFrom(t, t.TempDir(), url, args...)
	return ready
}

// serveFrom is serve with a given --data, and a way to stop it before the test ends.
func serveFrom(t *testing.T, data, url string, args ...string) (ready served, end func()) {
	banner, stdout := io.Pipe()
	p := process(url, append(args, "serve", "--json", "--data", data, "--listen", "127.0.0.1:0", "--gate-listen", "127.0.0.1:0")...)
	p.Stdout, p.Stderr = stdout, t.Output()
	ctx, stop := context.WithCancel(t.Context())
	exit := make(chan int, 1)
	go func() {
		defer stdout.Close()
		exit <- cli.Run(ctx, p)
	}()
	end = sync.OnceFunc(func() {
		stop()
		if <-exit != 0 {
			t.Error("serve did not end cleanly")
		}
	})
	t.Cleanup(end)
	if err := json.NewDecoder(banner).Decode(&ready); err != nil {
		t.Fatal(err)
	}
	return ready, end
}

// ask returns the status of a request on behalf of a visitor.
func ask(t *testing.T, url, visitor string) int {
	r, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	r.Header.Set("X-Forwarded-For", visitor)
	r.Close = true
	reply, err := http.DefaultClient.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	return reply.StatusCode
}

func TestServeStartsWithoutRedis(t *testing.T) {
	t.Parallel()
	redis, database := redistest.Start(t), sqltest.Start(t, sqlx.Postgres).New(t).URL
	block := func(command string) {
		p := process(redis.URL(), append(strings.Fields("block "+command), "--sql", database)...)
		p.Stderr = t.Output()
		if cli.Run(t.Context(), p) != 0 {
			t.Fatalf("block %s failed", command)
		}
	}
	block("create edge --authority sql")
	redis.Kill()
	block("add ip 192.0.2.1 --list edge")

	asking := serve(t, redis.URL(), "--sql", database, "--gate-fallback", "sql")
	denying, allowing := serve(t, redis.URL()), serve(t, redis.URL(), "--gate-fallback", "allow")
	for _, c := range []struct {
		url, visitor string
		status       int
	}{
		{asking.GateURL + "/gate/edge", "192.0.2.1", 403},
		{asking.GateURL + "/gate/edge", "192.0.2.2", 200},
		{asking.GateURL + "/gate/absent", "192.0.2.1", 200},
		{denying.URL + "/gate/edge", "192.0.2.2", 403},
		{allowing.URL + "/gate/edge", "192.0.2.1", 200},
		{asking.GateURL + "/healthz", "", 200},
		{asking.GateURL + "/v1/block", "", 404},
		{asking.URL + "/v1/series", "", 503},
	} {
		if got := ask(t, c.url, c.visitor); got != c.status {
			t.Errorf("%s for %s gave %d, want %d", c.url, c.visitor, got, c.status)
		}
	}

	redis.Restart()
	redistest.Eventually(t, "the series stores", func() bool { return ask(t, asking.URL+"/v1/series", "") == 200 })
	redistest.Eventually(t, "the list to reach the gate that has no database", func() bool {
		return ask(t, denying.URL+"/gate/edge", "192.0.2.2") == 200 && ask(t, denying.URL+"/gate/edge", "192.0.2.1") == 403
	})
}
