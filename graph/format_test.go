package graph_test

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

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
		`{"format":2,"identity":"ID","stage":"ready","authority":"redis","max_following":50000,"shards":2,"tags":["17p","356"]}`)
	want(t, "a marker", identity.ReplaceAllString(s.get(".marker"), "ID"), "2 ID \x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00")

	must(g.Follow(ctx, "7", "300"))
	must(g.Follow(ctx, "7", "ada"))
	must(g.Follow(ctx, "9223372036854775807", "7"))
	want(t, "the keys", strings.ReplaceAll(strings.Join(s.keys("*"), " "), "rd:g:g:", ""),
		"{17p}.lanes {17p}.marker {17p}.out:1 {17p}.state {17p}u0 {356}.lanes {356}.marker {356}.out:0 {356}.state {356}u0")
	wantBytes(t, "a bucket", s.get("u0"), "02  0d 02012c 020107 06 6b49d200 0107  22 0107 01020d 0c 6b49d200 8b616461 00 02012c 02010d 0c 6b49d200 86ffffffffffffff")
	wantBytes(t, "an outbox's entry", must(s.client.LIndex(ctx, s.keys(".out:*")[0], 0).Result()),
		"000000000001 39616366663738396437626466633666 6b49d200 2b 04 8b616461 6b49d200 0107")
}

func TestTheStoredBytesOfALongList(t *testing.T) {
	s, _ := alone(t, "")
	g, fans := s.create(graph.Settings{}), longIDs(0, 92)
	for _, fan := range fans {
		must(g.Follow(t.Context(), fan, "star"))
		s.pass(time.Second)
	}
	// records reads runs of long ids that are a second apart.
	records := func(text string) (ids []string) {
		for ; text != ""; text = text[1+int(text[0]):] {
			want(t, "a run's time", binary.BigEndian.Uint32([]byte(text[1:])), uint32(1_800_000_000+slices.Index(fans, text[6:70])))
			ids = append(ids, strings.Split(text[6:1+int(text[0])], "\x01\xc8")...)
		}
		slices.Reverse(ids)
		return ids
	}
	name := s.digest("star")
	head, body := s.get("h"+name), s.get("b"+name)
	wantBytes(t, "the header", head[:21], fmt.Sprintf("02 00 00000002 05 8c73746172  82 0000005c %04x %04x", len(body), len(head)-21))
	want(t, "the records", slices.Equal(slices.Concat(records(s.get("p"+name+":1")), records(body), records(head[21:])), fans), true)
	wantBytes(t, "the directory", strings.Join(must(s.client.ZRange(t.Context(), s.keys("d" + name)[0], 0, -1).Result()), "|"), "02 0000000000 00000001")
}

func TestTheStoredBytesOfACopy(t *testing.T) {
	s, _ := alone(t, sqlx.SQLite)
	g := s.create(graph.Settings{})
	must(g.Follow(t.Context(), "7", "ada"))
	must(g.Counts(t.Context(), "ada"))
	epoch := hex.EncodeToString([]byte(strings.Fields(s.get(".marker"))[2]))
	wantBytes(t, "a head", s.get("h"+s.digest("ada")), "02 03 00000001 04 8b616461"+epoch+"0000000000000000 000000000001 000000000000 6b49d200 00000001  02 00000001 0000 0007 06 6b49d200 0107")

	var number int64
	var unused, followers string
	wantError(t, s.database.Open().QueryRow("SELECT graph, unused, followers_position FROM rd_graph_edges").Scan(&number, &unused, &followers), nil)
	id := strings.Fields(s.get(".marker"))[1]
	want(t, "the graph's number", fmt.Sprintf("%016x", uint64(number)), id)
	want(t, "the unused column", unused, "")
	wantBytes(t, "a position", followers, id+"8b616461 6b49d200 0107")
}
