package cli_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/front/cli"
	"github.com/redoubt/redoubt/internal/ops/watch"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

// refusals makes a server take no write, by the first word of its error.
var refusals = map[string]func(*testing.T, *redistest.Server){
	"MISCONF": func(t *testing.T, s *redistest.Server) {
		client := s.Client()
		file := filepath.Join(client.ConfigGet(t.Context(), "dir").Val()["dir"], "dump.rdb")
		check(t, os.RemoveAll(file))
		check(t, os.MkdirAll(filepath.Join(file, "in the way"), 0o700))
		check(t, client.ConfigSet(t.Context(), "save", "3600 1").Err())
		redistest.Eventually(t, "a save to fail", func() bool {
			client.BgSave(t.Context())
			return client.Ping(t.Context()).Err() != nil
		})
	},
	"NOREPLICAS": func(t *testing.T, s *redistest.Server) {
		check(t, s.Client().ConfigSet(t.Context(), "min-replicas-to-write", "5").Err())
	},
	"OOM": func(t *testing.T, s *redistest.Server) {
		check(t, s.Client().ConfigSet(t.Context(), "maxmemory", "1").Err())
	},
}

var topologies = map[string]func(*testing.T) (url string, primaries []*redistest.Server){
	"server": func(t *testing.T) (string, []*redistest.Server) {
		s := redistest.Start(t)
		return s.URL(), []*redistest.Server{s}
	},
	"sentinel": func(t *testing.T) (string, []*redistest.Server) {
		s := redistest.StartSentinel(t, "--replica-priority", "0")
		return s.URL(), []*redistest.Server{s.Primary}
	},
	"cluster": func(t *testing.T) (string, []*redistest.Server) {
		c := redistest.StartCluster(t, 3, 0)
		return c.URL(), c.Nodes
	},
}

func TestReadsAndBackupsWorkWhileRedisRefusesWrites(t *testing.T) {
	t.Parallel()
	for topology, start := range topologies {
		for refusal, refuse := range refusals {
			t.Run(topology+" "+refusal, func(t *testing.T) {
				t.Parallel()
				url, primaries := start(t)
				readWhileRefusing(t, url, func() {
					for _, primary := range primaries {
						refuse(t, primary)
					}
				})
			})
		}
	}
}

func readWhileRefusing(t *testing.T, url string, refuse func()) {
	data := t.TempDir()
	run := func(command string) string {
		var out bytes.Buffer
		p := process(url, append(strings.Fields(command), "--data", data)...)
		p.Stdin, p.Stdout, p.Stderr = strings.NewReader("series,time,value\ntemp,2026-04-01T10:00:00Z,20.5\n"), &out, t.Output()
		// The doctor's code tells of its findings.
		if code := cli.Run(t.Context(), p); code != 0 && command != "doctor" {
			t.Errorf("%s exited with %d", command, code)
		}
		return out.String()
	}
	for _, command := range []string{
		"series import", "block add ip 192.0.2.1", "graph follow 1 2",
		"block create audited --authority sql", "block add user 7 --list audited", "graph create social --authority sql", "graph follow 3 4 --graph social",
	} {
		run(command)
	}
	refuse()
	for command, want := range map[string]string{
		"series latest": "20.5", "series export --all": "20.5", "series query temp --all --step 1h": "20.5", "series list": "temp", "series count": "1", "series info": "packed",
		"block check ip 192.0.2.1": "blocked", "block export": "192.0.2.1", "block history": "192.0.2.1", "block info": "redis",
		"block check user 7 --list audited": "blocked", "block history --list audited": "7", "block info audited": "sql",
		"graph followers 2": "1", "graph export": "1,2", "graph info": "redis", "graph followers 4 --graph social": "3", "graph export --graph social": "3,4",
		"doctor": "persistence", "backup --keep 1 --json": `"state":"complete"`,
	} {
		if got := run(command); !strings.Contains(strings.ToLower(got), want) {
			t.Errorf("%s printed %q, without %q", command, got, want)
		}
	}

	s := serve(t, url, "--sql", filepath.Join(data, "redoubt.sqlite"), "--backup-every", "1h")
	for path, want := range map[string]int{"/readyz": http.StatusOK, "/gate/default": http.StatusForbidden, "/api/v1/query?query=temp": http.StatusOK} {
		if got := ask(t, s.URL+path, "192.0.2.1"); got != want {
			t.Errorf("%s answered %d, not %d", path, got, want)
		}
	}
	redistest.Eventually(t, "the scheduled backup", func() bool { return strings.Contains(page(t, s.URL+"/v1/backups"), `"state":"complete"`) })
}

func TestARedisThatRefusesWritesAndAFailedBackupRaiseAlerts(t *testing.T) {
	t.Parallel()
	server, shelf := redistest.Start(t), filepath.Join(t.TempDir(), "backups")
	if code := cli.Run(t.Context(), process(server.URL(), "block", "add", "ip", "192.0.2.1", "--data", t.TempDir())); code != 0 {
		t.Fatalf("the ban exited with %d", code)
	}
	check(t, os.WriteFile(shelf, nil, 0o600))
	refusals["NOREPLICAS"](t, server)
	s := serve(t, server.URL(), "--backup-every", "1s", "--backup-to", shelf, "--watch-every", "100ms")
	expect := func(kinds ...watch.Kind) {
		t.Helper()
		redistest.Eventually(t, fmt.Sprint("the open alerts to be ", kinds), func() bool {
			var status watch.Status
			check(t, json.Unmarshal([]byte(page(t, s.URL+"/v1/alerts")), &status))
			return slices.EqualFunc(status.Open, kinds, func(a watch.Alert, kind watch.Kind) bool { return a.Kind == kind })
		})
	}
	expect(watch.BackupFailed, watch.RedisDown)
	check(t, os.Remove(shelf))
	expect(watch.RedisDown)
	check(t, server.Client().ConfigSet(t.Context(), "min-replicas-to-write", "0").Err())
	expect()
}
