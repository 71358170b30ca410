package graph_test

import (
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/sqlx"
)

// These pin docs/internals/graphs.md. Stored graphs outlive this version, so a change needs a new format.

func wantBytes(t *testing.T, what, got, wantedHex string) {
	t.Helper()
	want(t, what, hex.EncodeToString([]byte(got)), strings.ReplaceAll(wantedHex, " ", ""))
}

func (s *site) get(pattern string) string {
	return must(s.client.Get(s.t.Context(), s.keys(pattern)[0]).Result())
}

var identity = regexp.MustCompile(`[0-9a-f]{16}`)

func TestTheStoredBytesOfAGraph(t *testing.T) {
	s, _ := alone(t, "")
	ctx, g := t.Context(), s.create(twoShards)
	want(t, "the record", identity.ReplaceAllString(must(s.client.HGet(ctx, "rd:g:{graphs}", "g").Result()), "ID"),
		`{"format":1,"identity":"ID","stage":"ready","authority":"redis","max_following":50000,"shards":2,"tags":["17p","356"]}`)
	want(t, "a marker", identity.ReplaceAllString(s.get(".marker"), "ID"), "1 ID ")

	must(g.Follow(ctx, "7", "300"))
	must(g.Follow(ctx, "7", "ada"))
	must(g.Follow(ctx, "9223372036854775807", "7"))
	want(t, "the keys", strings.ReplaceAll(strings.Join(s.keys("*"), " "), "rd:g:g:", ""),
		"{17p}.lanes {17p}.marker {17p}.out:1 {17p}.state {17p}:300 {17p}:7 {356}.lanes {356}.marker {356}.out:0 {356}.state {356}:9223372036854775807 {356}:ada")
	wantBytes(t, "a head", s.get(":7"), "82 01 0f  6b49d200 8b616461  6b49d200 02012c  6b49d200 86ffffffffffffff")
	wantBytes(t, "an outbox's entry", must(s.client.LIndex(ctx, s.keys(".out:*")[0], 0).Result()),
		"000000000001 39616366663738396437626466633666 6b49d200 2b 04 8b616461 6b49d200 0107")
}

func TestTheStoredBytesOfALongList(t *testing.T) {
	s, _ := alone(t, "")
	fans := longIDs(0, 90)
	followAll(t, s.create(graph.Settings{}), fans, []string{"star"})
	records := func(from, to int) (text string) {
		for _, fan := range fans[from:to] {
			text = "\x6b\x49\xd2\x00\xc8" + fan + text
		}
		return text
	}
	head := s.get(":star")
	wantBytes(t, "the header", head[:19], "01 02 00f6 00f6 01d9 000000 0000005a 00000002")
	want(t, "the head's records", strings.TrimLeft(head[19:], "\x00"), records(45, 90))
	want(t, "the piece", s.get(".1:star"), records(0, 45))
	wantBytes(t, "the directory", strings.Join(must(s.client.ZRange(t.Context(), s.keys(".d:star")[0], 0, -1).Result()), "|"), "02 0000000000 00000001")
}

func TestTheStoredBytesOfACopy(t *testing.T) {
	s, _ := alone(t, sqlx.SQLite)
	g := s.create(graph.Settings{})
	must(g.Follow(t.Context(), "7", "ada"))
	must(g.Counts(t.Context(), "ada"))
	epoch := hex.EncodeToString([]byte(strings.Fields(s.get(".marker"))[2]))
	wantBytes(t, "a head", s.get(":ada"), "01 0c 0037 0037 0037 000000 00000001 00000001"+epoch+"0000000000000000 000000000001 000000000000 6b49d200 00000001  6b49d200 0107")

	var number int64
	var unused, followers string
	wantError(t, s.database.Open().QueryRow("SELECT graph, unused, followers_position FROM rd_graph_edges").Scan(&number, &unused, &followers), nil)
	id := strings.Fields(s.get(".marker"))[1]
	want(t, "the graph's number", fmt.Sprintf("%016x", uint64(number)), id)
	want(t, "the unused column", unused, "")
	wantBytes(t, "a position", followers, id+"8b616461 6b49d200 0107")
}
