package edgefile

import (
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/graph/follow"
)

func written(t *testing.T, edges []follow.Edge) string {
	t.Helper()
	var text strings.Builder
	w := NewWriter(&text, !slices.ContainsFunc(edges, func(e follow.Edge) bool { return e.Kind != follow.KindFollow }))
	for _, edge := range edges {
		if err := w.Write(edge); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func checkRoundTrip(t *testing.T, edges []follow.Edge) {
	t.Helper()
	text := written(t, edges)
	rows, summary, err := readAll(text, Options{})
	if err != nil || !slices.EqualFunc(rows, edges, func(row Row, edge follow.Edge) bool {
		return row.Edge == edge && (row.Verb == follow.Follow || row.Verb == follow.Add) && row.Timed
	}) {
		t.Fatalf("%.2000s\nreads back as %.2000s, %+v, %v", text, spell(rows), summary, err)
	}
}

func TestExportIsSafeInASpreadsheet(t *testing.T) {
	for id, want := range map[string]string{
		"7": "7", "ann": "ann", "007": "'007", "18446744073709551615": "'18446744073709551615", "1e5": "'1e5", "1-2": "'1-2", "TRUE": "'TRUE",
		"=1+1": "'=1+1", "@ann": "'@ann", "-1": "'-1", "+1": "'+1", "a;=1": `'a\x3b=1`, "a,b": `"a,b"`, "NULL": "'NULL", "%a": "'%a", "'a'": `''a\x27`,
	} {
		edge, err := follow.NewEdge(follow.KindFollow, id, "8", 1_700_000_000)
		if err != nil {
			t.Fatal(err)
		}
		edges := []follow.Edge{edge}
		if got := written(t, edges); got != "follower,followee,time\n"+want+",8,2023-11-14T22:13:20Z\n" {
			t.Errorf("%s is written as %q; want the cell %s", id, got, want)
		}
		checkRoundTrip(t, edges)
	}
}

func TestExportReadsBackWhole(t *testing.T) {
	pieces := strings.Fields(`# % ' " , ; | \ \x41 = - + . : { } [ ( ) < // 0 1 000 12345678 1234567890123450000 E+18 a é follower followee time
		unfollow total rows NULL #N/A 2024-01-01 10:30 graph --- 123e4567-e89b-12d3-a456-426614174000`)
	pieces = append(pieces, " ", " # ", "```", "\u00a0", "\ufeff")
	random := rand.New(rand.NewPCG(1, 2))
	id := func() (id string) {
		for range 1 + random.IntN(4) {
			id += pieces[random.IntN(len(pieces))]
		}
		return id
	}
	for round := range 1000 {
		var edges []follow.Edge
		for range random.IntN(8) {
			since := []follow.Seconds{0, 1<<32 - 1, follow.Seconds(random.Uint32())}[random.IntN(3)]
			kind, from, to := follow.Kind(round%2*random.IntN(int(follow.Kinds))), id(), id()
			if kind == follow.KindPrivate {
				to = from
			}
			if edge, err := follow.NewEdge(kind, from, to, since); err == nil {
				edges = append(edges, edge)
			}
		}
		checkRoundTrip(t, edges)
	}
}

func TestCloseReportsAFailedWrite(t *testing.T) {
	r, w := io.Pipe()
	_ = r.Close()
	if err := NewWriter(w, true).Close(); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v; want the writer's error", err)
	}
}
