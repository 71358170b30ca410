package cli_test

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/front/cli"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

func TestScheduledBackupsAlertAndOutliveAFlush(t *testing.T) {
	t.Parallel()
	redis, data, shelf := redistest.Start(t), t.TempDir(), filepath.Join(t.TempDir(), "shelf")
	run := func(command string) string {
		var out bytes.Buffer
		p := process(redis.URL(), append(strings.Fields(command), "--data", data)...)
		p.Stdout, p.Stderr = &out, t.Output()
		if cli.Run(t.Context(), p) != 0 {
			t.Fatalf("%s failed", command)
		}
		return out.String()
	}
	run("graph follow 1 2")
	if err := os.WriteFile(shelf, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	s := serve(t, redis.URL(), "--watch-every", "100ms", "--backup-every", "1s", "--backup-keep", "1", "--backup-to", shelf)
	await := func(path, want string) {
		redistest.Eventually(t, want+" at "+path, func() bool { return strings.Contains(page(t, s.URL+path), want) })
	}
	await("/v1/alerts", "failed, and none has succeeded")
	if err := os.Remove(shelf); err != nil {
		t.Fatal(err)
	}
	await("/metrics", "redoubt_backup_age_seconds")
	await("/v1/alerts", `"open":[]`)

	// The watcher's store comes back at once, and must not pass for data.
	redis.Client().FlushAll(t.Context())
	await("/v1/series", "_watch")
	await("/v1/alerts", "it was flushed")
	if out := run("restore --from " + shelf); strings.Contains(out, "_watch") {
		t.Errorf("the restore printed %s", out)
	}
	await("/v1/graph/default/followers?user=2", `"total":1`)
	await("/v1/alerts", `"open":[]`)
}

func TestRequestsNeverChooseWhereBackupsGo(t *testing.T) {
	t.Parallel()
	redis, shelf, other := redistest.Start(t), t.TempDir(), t.TempDir()
	s := serve(t, redis.URL(), "--backup-to", shelf)
	for _, c := range []struct {
		path, body string
		status     int
	}{
		{"/v1/block/default/add", `{"kind":"user","value":"7"}`, 200},
		{"/v1/backups?to=" + other, "", 400},
		{"/v1/backups", `{"to":"` + other + `"}`, 400},
		{"/v1/backups", "", 200},
	} {
		r, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+c.path, strings.NewReader(c.body))
		r.Header.Set("Content-Type", "application/json")
		r.Close = true
		reply, err := http.DefaultClient.Do(r)
		if err != nil {
			t.Fatal(err)
		}
		reply.Body.Close()
		if reply.StatusCode != c.status {
			t.Errorf("%s gave %d, want %d", c.path, reply.StatusCode, c.status)
		}
	}
	strays, _ := os.ReadDir(other)
	if listing := page(t, s.URL+"/v1/backups"); strings.Count(listing, `"state":"complete"`) != 1 || len(strays) > 0 {
		t.Errorf("the server lists %s, and the other folder has %v", listing, strays)
	}
}
