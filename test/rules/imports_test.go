// Package rules tests the shape of the source: which way imports run, and what a condition may do.
package rules

import (
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const checkout, module = "../..", "github.com/redoubt/redoubt/"

// A ban forbids some packages to import some others. Patterns match a path and all below it.
type ban struct {
	from, to string
	// except has the imports that are allowed all the same, as pairs of patterns.
	except [][2]string
	why    string
}

const (
	stores  = "series|blocklist|graph"
	engines = "internal/(series|blocklist|graph)"
	ops     = "internal/ops|plan|doctor"
	// The values of each store, with no I/O.
	seriesValues = "internal/series/(point|labels|bucket)"
	listValues   = "internal/blocklist/ban"
	graphValues  = "internal/graph/follow"
)

var bans = []ban{
	{
		from: "internal/base", to: ".*", except: [][2]string{{".*", "internal/base"}},
		why: "everything stands on base, so it knows of nothing else",
	},
	{
		from: "internal/connect", to: ".*", except: [][2]string{{".*", "internal/(base|connect)"}},
		why: "it only turns URLs into clients, for any store",
	},
	{
		from: "internal/files", to: ".*",
		except: [][2]string{
			{".*", "internal/(base|files)"},
			{"internal/files/(pointfile|lineproto)", seriesValues},
			{"internal/files/listfile", listValues},
			{"internal/files/edgefile", graphValues},
		},
		why: "a reader turns a file into one store's values, and stores nothing",
	},
	{
		from: engines, to: stores + "|internal/files",
		why: "an engine lies behind its public package, and knows no file format",
	},
	{
		from: "(internal/)?series", to: "(internal/)?(blocklist|graph)|internal/files/(listfile|edgefile)",
		why: "someone who imports one store links no other",
	},
	{
		from: "(internal/)?blocklist", to: "(internal/)?(series|graph)|internal/files/(pointfile|lineproto|edgefile)",
		why: "someone who imports one store links no other",
	},
	{
		from: "(internal/)?graph", to: "(internal/)?(series|blocklist)|internal/files/(pointfile|lineproto|listfile)",
		why: "someone who imports one store links no other",
	},
	{
		from: stores + "|" + engines, to: "internal/connect",
		why: "a store takes its clients from its caller, so that it links no SQL driver or S3 client",
	},
	{
		from: stores + "|" + engines, to: ops + "|internal/front",
		why: "a store works in any program, without the server around it",
	},
	{
		from: ops, to: "internal/front",
		why: "the work is the same whether a command, a route or a timer asks for it",
	},
	{
		from: "internal/(front|ops)|cmd", to: engines,
		except: [][2]string{
			{"internal/front/promread|internal/ops/watch", "internal/series/seam"},
			{"internal/front/promread", seriesValues},
			// The seam gives it a keyspace, whose ops it fills in.
			{"internal/front/tsapi", "internal/series/(seam|keyspace|tsquery)"},
			// It looks up a series' stored key and hash for each point, which must not allocate.
			{"internal/front/ingest", "internal/series/labels"},
			// They make IDs from lists of labels, for most points of a large fleet.
			{"internal/front/(influx|promwrite)", "internal/series/labels"},
			{".*", "internal/blocklist/banhttp"},
			{"internal/ops/feeds", "internal/blocklist/bansub"},
			// It streams a ledger's records, which are too many to copy.
			{"internal/front/bouncer", "internal/blocklist/(ban|banledger)"},
		},
		why: "an engine can be redesigned only if all go through its public package, or its one seam",
	},
	{
		from: "internal/front/api/(series|blocklist|graph|plan)api", to: "internal/front/api/.+",
		why: "what several APIs need belongs in internal/front/api",
	},
	{
		from: ".*", to: "internal/testkit", except: [][2]string{{"bench|internal/testkit|.*test", ".*"}},
		why: "the product starts no test servers",
	},
}

func matches(pattern, path string) bool {
	return regexp.MustCompile("^(" + pattern + ")(/|$)").MatchString(path)
}

type listed struct {
	ImportPath    string
	Imports, Deps []string
}

// packages lists the module's packages, without their tests.
func packages(t *testing.T) (all []listed) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", "list", "-json=ImportPath,Imports,Deps", "./...")
	cmd.Dir, cmd.Stderr = checkout, os.Stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	for decoder := json.NewDecoder(strings.NewReader(string(output))); decoder.More(); {
		var p listed
		if err := decoder.Decode(&p); err != nil {
			t.Fatal(err)
		}
		p.ImportPath = strings.TrimPrefix(p.ImportPath, module)
		all = append(all, p)
	}
	return all
}

func TestImportsRunOneWay(t *testing.T) {
	all := packages(t)
	for _, b := range bans {
		applies := false
		for _, p := range all {
			if !matches(b.from, p.ImportPath) {
				continue
			}
			applies = true
			for _, path := range p.Imports {
				path, ours := strings.CutPrefix(path, module)
				excepted := func(e [2]string) bool { return matches(e[0], p.ImportPath) && matches(e[1], path) }
				if ours && matches(b.to, path) && !slices.ContainsFunc(b.except, excepted) {
					t.Errorf("%s may not import %s: %s", p.ImportPath, path, b.why)
				}
			}
		}
		if !applies {
			t.Errorf("no package matches %s", b.from)
		}
	}
}

func TestAStoreLinksNoneOfTheServersDependencies(t *testing.T) {
	servers, seen := regexp.MustCompile(`prometheus|/huma/|cobra|minio|sqlite|mysql|pgx|influx`), 0
	for _, p := range packages(t) {
		if !matches(stores, p.ImportPath) {
			continue
		}
		seen++
		for _, path := range p.Deps {
			if servers.MatchString(path) {
				t.Errorf("%s links %s", p.ImportPath, path)
			}
		}
	}
	if seen < 3 {
		t.Errorf("only %d stores were found", seen)
	}
}
