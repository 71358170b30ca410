package promql

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/promqltest"
	"github.com/prometheus/prometheus/storage"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// scripts returns the files that Prometheus's package embeds. It gives no access
// to their text, which is needed to leave histograms out.
func scripts(t *testing.T) map[string]script {
	dir, err := exec.CommandContext(t.Context(), "go", "list", "-f", "{{.Dir}}", "github.com/prometheus/prometheus/promql/promqltest").Output()
	check(t, err)
	paths, err := filepath.Glob(filepath.Join(strings.TrimSpace(string(dir)), "testdata", "*.test"))
	check(t, err)
	all := map[string]script{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		check(t, err)
		all[strings.TrimSuffix(filepath.Base(path), ".test")] = floatsOnly(t, string(text))
	}
	return all
}

func TestScripts(t *testing.T) {
	db, err := series.Open(t.Context(), redistest.Start(t).Client(), series.Options{NoUpkeep: true})
	check(t, err)
	t.Cleanup(func() { db.Close() })
	var stores atomic.Int64
	for name, s := range scripts(t) {
		for place, folded := range map[string]bool{"log": false, "layout": true} {
			t.Run(name+"/"+place, func(t *testing.T) {
				t.Parallel()
				promqltest.RunTestWithStorage(t, s.text, newEngine(), func(t testing.TB) storage.Storage {
					store, err := db.Create(t.Context(), fmt.Sprint("s", stores.Add(1)), series.Settings{MaxAhead: -1})
					check(t, err)
					return scriptStorage{store: store, loaded: map[string]*promql.Series{}, folded: folded}
				})
			})
		}
	}
}

func TestDocsStateTheCounts(t *testing.T) {
	docs, err := os.ReadFile("../../docs/reference/promql.md")
	check(t, err)
	var files, whole, kept, all int
	var wanted []string
	for name, s := range scripts(t) {
		files, kept, all = files+1, kept+s.kept, all+s.evaluations
		if s.whole {
			whole++
		} else {
			wanted = append(wanted, fmt.Sprintf("`%s` (%d of %d)", name, s.kept, s.evaluations))
		}
	}
	wanted = append(wanted, fmt.Sprintf("%d of the %d files", whole, files), fmt.Sprintf("%d of the %d evaluations", kept, all))
	for _, words := range wanted {
		if !strings.Contains(strings.Join(strings.Fields(string(docs)), " "), words) {
			t.Errorf("docs/reference/promql.md should say %s", words)
		}
	}
}
