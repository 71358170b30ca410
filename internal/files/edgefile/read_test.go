package edgefile

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/table"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

func readAll(text string, options Options) (rows []Row, summary Summary, err error) {
	summary, err = Read("", strings.NewReader(text), options, func(row Row) error {
		rows = append(rows, row)
		return nil
	})
	return rows, summary, err
}

// spell writes a>b for a follow, a!b for an unfollow, a=b for both ways, : before another kind, and @ before a time.
func spell(rows []Row) string {
	var words []string
	for _, row := range rows {
		sign := ">"
		if row.Verb == follow.Unfollow || row.Verb == follow.End {
			sign = "!"
		} else if row.Mutual {
			sign = "="
		}
		word := row.Follower.String() + sign + row.Followee.String()
		if row.Kind != follow.KindFollow {
			word += ":" + row.Kind.String()
		}
		if row.Timed {
			word += fmt.Sprint("@", row.Since)
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func expect(t *testing.T, text string, options Options, want string) {
	t.Helper()
	rows, summary, err := readAll(text, options)
	if got := spell(rows); err != nil || got != want || summary.Bad > 0 || summary.Read != len(rows) {
		t.Errorf("%.200q\n got %s, %v, %+v\nwant %s", text, got, err, summary, want)
	}
	checkFlagsRepeat(t, text, options, rows, summary)
}

// checkFlagsRepeat reads a file again with nothing but the flags of its summary.
func checkFlagsRepeat(t *testing.T, text string, first Options, rows []Row, summary Summary) {
	t.Helper()
	var o Options
	fields := map[string]*string{
		"--header": &o.Header, "--follower": &o.Follower, "--follower-column": &o.FollowerColumn, "--followee-column": &o.FolloweeColumn,
		"--time-column": &o.TimeColumn, "--time-format": &o.TimeFormat, "--action-column": &o.ActionColumn, "--kind": &o.Kind,
	}
	for flag := range slices.Chunk(summary.Flags, 2) {
		if flag[0] == "--tz" {
			o.Zone = first.Zone
		} else {
			*fields[flag[0]] = flag[1]
		}
	}
	again, second, err := readAll(text, o)
	if err != nil || !slices.Equal(again, rows) || second.Bad != summary.Bad || second.Ended != summary.Ended || !slices.Equal(second.Flags, summary.Flags) {
		t.Errorf("%.200q with %q\n got %.200s, %v, %+v\nwant %.200s", text, summary.Flags, spell(again), err, second, spell(rows))
	}
}

func expectEach(t *testing.T, want string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		expect(t, text, Options{}, want)
	}
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.String()
}

func TestShapesOfOneGraph(t *testing.T) {
	expectEach(t, "1>2 3>4",
		"1,2\n3,4\n", "1\t2\r\n3\t4", "1;2\r3;4\r", "1|2\n3|4\n", "  1   2\n3\t4\n", "1, 2\n3, 4\n", "\ufeff\"1\",\"2\"\n\"3\",\"4\"\n", "'1','2'\n'3','4'\n",
		gzipped("1 2\n3 4\n"),
		"# a \"b\n% c\n#d e\n\n1 2 # five\n#5 6\n3 4\n",
		"1,2 # met at school, long ago\n,\n3,4,\n",
		strings.Repeat("# licence\n", 2*table.HeadLines)+"# ToNodeId\tFromNodeId\n2\t1\n4\t3\n",
		"# Directed graph (each unordered pair of nodes is saved once): x.txt\n# edges to target from source\n1\t2\n3\t4\n",
		"# Format: followee, follower\n2 1\n4 3\n", "#dst,src\n2,1\n4,3\n",
		"id_1,id_2\n1,2\n3,4\n", "node1;node2\n1;2\n3;4\n", "u v\n1 2\n3 4\n", "node_2,node_1\n2,1\n4,3\n",
		"My follow graph\n\n1 2\n3 4\n", "Follows of March\n1,2\n3,4\n", "sep=;\nFollows;;\nExported;today\nFrom;To\n1;2\n3;4\n",
		"From source to target\nfollowee follower\n2 1\n4 3\n", "Follower and followee\n1 2 5\n3 4 6\n", "# followee <- follower\n2 1\n4 3\n",
		"1 2 0,5\n3 4 1,5\n", "1;2;0,5\n3;4;1,5\n", "1|2|0,5\n3|4|1,5\n", "1 2 {'weight': 3, 'a': 1}\n3 4 {}\n", "1 2 35\n3 4 120000\n",
		",source,target\n0,1,2\n1,3,4\n", "\"from\" \"to\"\n\"1\" 1 2\n\"2\" 3 4\n", "id,u,v\n7,1,2\n8,3,4\n",
		"| followee | follower |\n|---|---|\n| 2 | 1 |\n| 4 | 3 |\n",
		"```csv\n1,2\n3,4\n```\n", "My graph\n\n# followee follower\n2 1\n4 3\n", "My graph\n%%MatrixMarket matrix coordinate pattern general\n4 4 2\n1 2\n3 4\n",
		"Follow graph 2026\n1 2\n3 4\n", "followee,follower,2026\n2,1,5\n4,3,6\n",
		"src,dst\n1,2\nsrc,dst\n3,4\n",
		"source,target,weight\n1,2,1700000000\n3,4,1700000001\n", "source,target,tweet_id\n1,2,1700000000000000001\n3,4,1700000000000000002\n",
		"% asym positive\n% 2 4 4\n1 2 1700000000\n3 4 1700000001\n",
		"%%MatrixMarket matrix coordinate integer general\n%made by hand\n4 4 2\n1 2 1700000000\n3 4 1700000001\n",
		"[\n{\"src\":1,\"dst\":2},\n{\"src\":3,\"dst\":[4]}\n]", "[[1,2],[3,4]]", `{"edges":[{"src":1,"dst":2},{"src":3,"dst":4}]}`,
		`{"to":2,"from":"1","tags":[1,2]}`+"\n\n"+`{"from":3,"to":4}`,
		`{"followee":{"id":2,"name":"b"},"follower":{"id":1,"name":"a"}}`+"\n"+`{"follower":{"id":3},"followee":{"id":4}}`,
	)
	expectEach(t, "", "", "# nothing\n\n", "follower,followee,time\n", "id_a,id_b\n", "id_1,id_2\n")
}

func TestNamesDecideDirection(t *testing.T) {
	for _, header := range []string{
		"followee,follower", "FOLLOWED_ID,FOLLOWER_ID", "followingId,followerId", "user_id,follower_id", "following_id,user_id", "user,followed_by",
		"Target,Source", "to_user_id,from_user_id", "ToNodeId,FromNodeId", ":END_ID,:START_ID", "friend_id,user_id", "artist,follower", "TARGET_PAGE,SOURCE_PAGE", "target_account_id,account_id",
	} {
		expectEach(t, "bob>ann dee>cy", header+"\nann,bob\ncy,dee\n")
	}
	expectEach(t, "1>2",
		"id,source,followee_name,followee_id,follower_name,follower_id\n9,web,b,2,a,1\n",
		"id,user_id,follower_id\n9,2,1\n")
}

func TestFirstRowOfTextIDs(t *testing.T) {
	for text, want := range map[string]string{
		"ann@x.org,bob@x.org\n":                  "ann@x.org>bob@x.org",
		"ann1,bob2\ncy3,dee4\n":                  "ann1>bob2 cy3>dee4",
		"node_1,node_2\nQ42,Q5\n":                "Q42>Q5",
		"10.0.0.1 10.0.0.2\n10.0.0.2 10.0.0.3\n": "10.0.0.1>10.0.0.2 10.0.0.2>10.0.0.3",
		"ann,bob\nbob,cy\n":                      "ann>bob bob>cy",
		"a b\nc d\n":                             "a>b c>d",
		"user1,user2\nuser3,user4\n":             "user1>user2 user3>user4",
		"user1,user2\nann,bob\n":                 "ann>bob",
		"ann,bob,3\ncy,dee,4\n":                  "ann>bob cy>dee",
		"u,v,wert\nann,bob,3\ncy,dee,4\n":        "ann>bob cy>dee",
		"ann,bob\nfan,leader\nann,cy\n":          "ann>bob fan>leader ann>cy",
		"a@x.org,b@x.org\nc@x.org,d@x.org\n":     "a@x.org>b@x.org c@x.org>d@x.org",
		"Ann Lee,Bob Roy\nBob Roy,Cy Young\n":    "Ann Lee>Bob Roy Bob Roy>Cy Young",
		"Lee, Ann;Roy, Bob\nRoy, Bob;Doe, Cy\n":  "Lee, Ann>Roy, Bob Roy, Bob>Doe, Cy",
		"idp|1a,idp|2b\nidp|2b,idp|3c\n":         "idp|1a>idp|2b idp|2b>idp|3c",
		"My follows\nann,bob\nbob,cy\n":          "ann>bob bob>cy",
		"My follows 2026\nann,bob\nbob,cy\n":     "ann>bob bob>cy",
		"1,ann\nann,2\n":                         "1>ann ann>2",
	} {
		expectEach(t, want, text)
	}
	expect(t, "ann,bob\ncy,dee\n", Options{Header: "no"}, "ann>bob cy>dee")
	expect(t, "ann,bob\ncy,dee\n", Options{Header: "yes", FollowerColumn: "1"}, "cy>dee")
	expect(t, "source,target\ncy,dee\n", Options{Header: "no"}, "source>target cy>dee")
}

func TestIDsAreExact(t *testing.T) {
	const ids = "18446744073709551615>9007199254740993 007>7 18446744073709551616>-1"
	expectEach(t, ids,
		"18446744073709551615 9007199254740993\n007 7\n18446744073709551616 -1\n",
		`{"src":18446744073709551615,"dst":9007199254740993}`+"\n"+`{"src":"007","dst":7}`+"\n"+`{"src":18446744073709551616,"dst":-1}`)
	expectEach(t, "Ada>ada #go>'tis 1e10>a # b 10.100.100.100>0704.0001",
		"from,to\nAda,ada\n\"#go\",'tis\n1e10,\"a # b\"\n10.100.100.100,0704.0001\n")
	expectEach(t, "1000000000000000000>2000000000000000000", "1000000000000000000,2000000000000000000\n")
}

func TestTimes(t *testing.T) {
	expectEach(t, "1>2@1700000000 3>4",
		"1 2 1700000000\n3 4\n", "1,2,1700000000000\n3,4,NULL\n", "1 2 5 1700000000.5\n3 4 1 0\n",
		"% asym positive\n1 2\t1600000000\t1700000000\n3 4\t1\n",
		"1 2 2023-11-14 22:13:20\n3 4\n", "2023-11-14T23:13:20+01:00,1,2\n,3,4\n", "1 2 11/14/2023 10:13:20 PM UTC\n3 4\n",
		"created_at follower followee\n2023-11-14 22:13:20 1 2\n- 3 4\n",
		"date;time;from;to\n14.11.2023;22:13:20;1;2\n;;3;4\n",
		"src,dst,created_at,followed_at,updated_at\n1,2,2020-01-01,1700000000,2024-01-01\n3,4,2020-01-01,,\n",
		`{"src":1,"dst":2,"ts":1700000000}`+"\n"+`{"src":3,"dst":4,"ts":null}`,
	)
	expectEach(t, "1500000000>1600000000@1700000000", "1500000000 1600000000 1700000000\n")
	expectEach(t, "1500000000>20231114", "1500000000 20231114\n")
	expectEach(t, "1>2@1706745600 3>4@1707782400", "1,2,01/02/2024\n3,4,13/02/2024\n")
	expect(t, "1,2,01/02/2024\n", Options{TimeFormat: "mdy", Zone: time.FixedZone("CET", 3600)}, "1>2@1704150000")
	expect(t, "1,2,1700000000\n", Options{TimeColumn: "none"}, "1>2")
	expect(t, "src,dst,t\n1,2,0\n3,4,5\n", Options{TimeFormat: "s"}, "1>2@0 3>4@5")
	expect(t, "wann,wen,Wer\n1700000000,ann,bob\n", Options{FollowerColumn: "wer", FolloweeColumn: "2", TimeColumn: "wann"}, "bob>ann@1700000000")
}

func TestFlags(t *testing.T) {
	_, summary, err := readAll("to,from,date\n1,2,13/02/2024\n", Options{})
	const want = "--header yes --follower-column from --followee-column to --time-column date --time-format dmy --action-column none"
	if err != nil || strings.Join(summary.Flags, " ") != want {
		t.Errorf("got %q, %v", summary.Flags, err)
	}
}

func TestLogs(t *testing.T) {
	expectEach(t, "1>2@1700000000 1!2@1700000001",
		"time,action,follower,followee\n1700000000,FOLLOW,1,2\n1700000001,Unfollow,1,2\n",
		"1700000000 follow 1 2\n1700000001 unfollow 1 2\n",
		"1,2,F,1700000000\n1,2,U,1700000001\n", "src,dst,what,ts\n1,2,user.followed,1700000000\n1,2,UNFOLLOW_USER,1700000001\n",
		"1,2,add,1700000000\n1,2,remove,1700000001\n",
		"type,user_id,target_id,op,ts\nfollow,1,2,create,1700000000\nfollow,1,2,delete,1700000001\n",
		"src,dst,active,ts\n1,2,true,1700000000\n1,2,f,1700000001\n",
		"% asym dynamic\n1 2 +1 1700000000\n1 2 -1 1700000001\n",
		`{"event":"followed","at":1700000000,"data":{"from":1,"to":2}}`+"\n"+`{"event":"unfollowed","at":1700000001,"data":{"from":1,"to":2}}`,
	)
	expectEach(t, "ann>bob cy!dee", "ann follows bob\ncy unfollows dee\n", "+ ann bob\n- cy dee\n", "ann -> bob\ncy unfollow dee\n")
	expect(t, "1 2 1\n1 2 0\n", Options{ActionColumn: "3"}, "1>2 1!2")
	expect(t, "src,dst,action\n1,2,unfollow\n", Options{ActionColumn: "none"}, "1>2")
	if _, summary, _ := readAll("1,2,unfollow\n", Options{}); !summary.Log {
		t.Errorf("got %+v; want a log", summary)
	}
}

func TestMutualEdges(t *testing.T) {
	expectEach(t, "2=1 4=3",
		"% sym unweighted\n2 1\n4 3\n", "# Undirected graph: x.txt\n# FromNodeId\tToNodeId\n2\t1\n4\t3\n",
		"%%MatrixMarket matrix coordinate pattern symmetric\n4 4 2\n2 1\n4 3\n", "%MatrixMarket matrix coordinate real skew-symmetric,,\n4,4,2\n2,1,1\n4,3,1\n")
	expectEach(t, "1=2 3>4", "Source,Target,Type,Id,Label,timeset,Weight\n1,2,Undirected,0,,,1.0\n3,4,Directed,1,,,2.0\n")
}

const following = "Account address,Show boosts,Notify on new posts,Languages\nbob@x.org,true,false,\ncy@y.org,false,false,\"en, de\"\n"

func TestFollowsOfOneUser(t *testing.T) {
	for _, text := range []string{
		following, "Account address;Show boosts\nbob@x.org;TRUE\ncy@y.org;TRUE\n", "n,followee\n1,bob@x.org\n2,cy@y.org\n", `["bob@x.org","cy@y.org"]`,
	} {
		expect(t, text, Options{Follower: "ann"}, "ann>bob@x.org ann>cy@y.org")
	}
}

// chain returns n edges, each from a number to the next, with the ids multiplied by step.
func chain(n, step int) (text string) {
	for i := 1; i <= n; i++ {
		text += fmt.Sprintln(i*step, (i+1)*step)
	}
	return text
}

func TestCountLineIsNoEdge(t *testing.T) {
	for _, first := range []string{"4 3", "# A graph\n4 3", "4 4 3", "9 3"} {
		expectEach(t, "1>2 2>3 3>4", first+"\n"+chain(3, 1))
	}
	expectEach(t, "ann>bob bob>cy cy>ann", "3 3\nann bob\nbob cy\ncy ann\n")
	expectEach(t, "1>2 2>1 2>3 3>2", "3 2\n1 2\n2 1\n2 3\n3 2\n")
	expectEach(t, "4>1 1>2 2>3 3>4", "4 1\n"+chain(3, 1))
	expect(t, "4 3\n"+chain(3, 1), Options{Header: "no"}, "4>3 1>2 2>3 3>4")

	const long = 2 * table.HeadLines
	for text, want := range map[string]int{
		fmt.Sprintln(long+1, long) + chain(long, 1):   long,
		fmt.Sprintln(long+1, long) + chain(long, 7):   long,
		fmt.Sprintln(long+1, long-5) + chain(long, 1): long + 1,
	} {
		rows, summary, err := readAll(text, Options{})
		if err != nil || len(rows) != want || summary.Bad > 0 {
			t.Errorf("%.30q: got %d rows, %v; want %d", text, len(rows), err, want)
		}
	}
	for _, text := range []string{"3 2\n" + chain(2, 1), "13 40\n" + chain(12, 1)} {
		if _, _, err := readAll(text, Options{}); !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), "--header no if it is an edge") {
			t.Errorf("%q: got %v; want a question", text, err)
		}
	}
}

func TestLeftOutRowsAreCounted(t *testing.T) {
	rows, summary, err := readAll("# c\nsrc,dst,deleted_at\n7,7,\n\n1,2,2024-01-01\n1,3,NULL\n1,3,\n", Options{})
	if err != nil || spell(rows) != "1>3 1>3" || rows[0].Line != 6 || rows[1].Line != 7 || summary.SelfFollows != 1 || summary.Ended != 1 {
		t.Errorf("got %+v, %+v, %v", rows, summary, err)
	}
}

func TestBadLines(t *testing.T) {
	numbers := "src,dst,time,action\n" + strings.Repeat("1,2,1700000000,follow\n", 3)
	for _, c := range []struct{ above, line, want string }{
		{numbers, "1.23457E+18,2,,follow", "a spreadsheet has rewritten"},
		{numbers, `1,"1,23457E+18",,follow`, "a spreadsheet has rewritten"},
		{numbers, "１2,2,,follow", "full-width digits"},
		{numbers, "12.0,2,,follow", "a spreadsheet has rewritten"},
		{numbers, `"1,234",2,,follow`, "a spreadsheet has rewritten"},
		{numbers, "1.234,2,,follow", "number format"},
		{numbers, "1 5,2,,follow", "stray separator"},
		{numbers, "#N/A,2,,follow", "missing id"},
		{numbers, `1,\N,,follow`, "missing id"},
		{numbers, "#DIV/0!,2,,follow", "missing id"},
		{"src,dst,type\n" + strings.Repeat("1,2,Directed\n", 3), "1,2,both", "Directed or Undirected"},
		{numbers, "1", `no id in column "dst"`},
		{numbers, "Total,3", "totals"},
		{numbers, "1," + strings.Repeat("x", 65) + ",,follow", "the limit is 64"},
		{numbers, "1,2,soon,follow", `the time "soon"`},
		{numbers, "1,2,5,follow", "like a weight"},
		{numbers, "1,2,1969-12-31,follow", "from 1970"},
		{numbers, "1,2,,like", "not an action"},
		{numbers, "1,2,,", "not an action"},
		{numbers, "1,2,,0", "--action-column 4"},
		{numbers, "1,2,,follow,5", "5 cells"},
		{"a,b\nb,c\nc,d\n\n", "Doe, Jane,a", "3 cells"},
		{"a,b\nb,c\nc,d\n\n", "#go,a", "a comment or an edge"},
		{"1 2\n1 3\n1 4\n\n", "(3 rows)", "totals"},
		{"1 | 2\n1 | 3\n1 | 4\n\n", "(3 rows)", "no id in column 2"},
		{strings.Repeat(`{"src":1,"dst":2}`+"\n", 3) + "\n", `{"src":1.2e18,"dst":2}`, "rewritten"},
		{strings.Repeat(`{"src":1,"dst":2}`+"\n", 3) + "\n", `{"src":1,"dst":[2,3]}`, "no id"},
		{strings.Repeat(`{"src":1,"dst":2}`+"\n", 3) + "\n", `{"src":1,"dst":2`, "not a whole JSON object"},
	} {
		rows, summary, err := readAll(c.above+c.line+"\n", Options{})
		if err != nil || len(rows) != 3 || summary.Bad != 1 || summary.Faults[0].Line != 5 || !strings.Contains(summary.Faults[0].Text, c.want) {
			t.Errorf("%s: got %s, %+v, %v; want line 5 to fail with %q", c.line, spell(rows), summary, err, c.want)
		}
		checkFlagsRepeat(t, c.above+c.line+"\n", Options{}, rows, summary)
	}

	_, summary, _ := readAll(strings.Repeat("1 2\n", table.HeadLines)+strings.Repeat("1 2 1700000000\n", 2*table.MaxRemarks), Options{})
	if summary.Bad != 2*table.MaxRemarks || len(summary.Faults) != table.MaxRemarks {
		t.Errorf("a column that starts after the head: %d bad lines, %d listed", summary.Bad, len(summary.Faults))
	}
	_, summary, _ = readAll(strings.Repeat("1 2\n", 20)+"the end\n", Options{})
	if summary.Read != 20 || summary.Bad != 1 {
		t.Errorf("a phrase among numbers: got %+v", summary)
	}
	_, summary, _ = readAll("%%MatrixMarket matrix coordinate pattern general\n4 4 2\n1 2\n", Options{})
	if want := []table.Remark{{Line: 2, Text: "the matrix declares 2 entries and has 1; get a whole copy of the file"}}; !slices.Equal(summary.Faults, want) {
		t.Errorf("a matrix cut short: got %+v", summary)
	}
}

func TestRefusalsComeBeforeAnyRow(t *testing.T) {
	var numbered string
	for i := range 10 {
		numbered += fmt.Sprintf("%d,%d,%d\n", i+1, 50-i, 70+3*i)
	}
	for _, c := range []struct {
		text    string
		options Options
		want    string
	}{
		{"ann,bob\ncy,dee\n", Options{}, "--header yes or --header no"},
		{"col1,col2\nQ42,Q5\n", Options{}, "--header yes or --header no"},
		{"ann,bob\ncy,dee\n1,2\n3,4\n5,6\n", Options{}, "--header yes or --header no"},
		{"Follows 2026\n1 2\n3 4\n", Options{}, "--header"},
		{"user,followers\n1,2\n3,4\n", Options{}, "who follows whom"},
		{"following_id,followed_id\n1,2\n", Options{}, "--follower-column"},
		{"user,followee,source\nann,bob,web\n", Options{}, "--follower-column"},
		{numbered, Options{}, "number the rows"},
		{"1,ann,bob\n2,bob,cy\n", Options{}, "number the rows"},
		{"1 2 3 4\n2 3\n3 1 4\n", Options{}, "adjacency"},
		{"1: 2 3\n2: 3 4\n", Options{}, "adjacency"},
		{"ann,2024-01-01\nbob,2024-01-02\n", Options{}, "not two columns of ids"},
		{"1,2,01/02/2024\n3,4,02/03/2024\n", Options{}, "--time-format dmy"},
		{"src,dst,time\n1,2,3\n", Options{}, "like a weight"},
		{"src,dst,birthday\n1,2,1990-05-20\n", Options{}, "--time-column 3"},
		{"src,dst,volume\n1,2,1700000000\n", Options{}, "--time-column 3"},
		{"1 2 1700000000\n1 3 1700000001\n1 4 12\n", Options{}, "--time-column 3"},
		{"1 2 1700000000 1700000009\n", Options{}, "column 3 or 4"},
		{"1700000000 1 2\n", Options{}, "--time-column 1"},
		{"1 2 45000\n", Options{TimeFormat: "excel"}, "--time-column"},
		{"src,dst,action\n1,2,0\n1,2,1\n", Options{}, "--action-column 3"},
		{"1.23457E+18,1.23458E+18\n1.23459E+18,5\n", Options{}, "spreadsheet"},
		{"1234567890123450000,1234567890123460000\n", Options{}, "rounded"},
		{"% bip unweighted\n1 1\n", Options{}, "two kinds of node"},
		{"%%MatrixMarket matrix coordinate pattern general\n2 3 1\n1 2\n", Options{}, "two kinds of node"},
		{"%%MatrixMarket matrix array real general\n2 2\n1\n", Options{}, "dense"},
		{"1.001;2.002\n3;4.004\n", Options{}, "number format"},
		{"404: Not Found", Options{}, "failed download"},
		{"1 <- 2\n3 <- 4\n", Options{}, "may not hold users"},
		{"ann knows bob\nbob knows ann\n", Options{Header: "no"}, "label or an arrow"},
		{"e 1 2\ne 3 4\n", Options{}, "may not hold users"},
		{"user,following,followers\nann,12,40\n", Options{}, "who follows whom"},
		{`{"p":1,"q":2}`, Options{}, "who follows whom"},
		{"1\n2\n", Options{}, "not two ids"},
		{"1:2\n3:4\n", Options{}, "not two ids"},
		{"<!DOCTYPE html>\n<p>Not found</p>", Options{}, "HTML"},
		{following, Options{}, "whose follows are these? Name that user, as in --follower"},
		{"Account address,Hide notifications\nbob@x.org,true\n", Options{Follower: "ann", Kind: "follow"}, "one user mutes"},
		{"#domain,#severity,#reject_media\nx.org,suspend,false\ny.org,silence,true\n", Options{}, "blocked domains"},
		{"x.org\ny.org\n", Options{}, "not two ids"},
		{"Friends,bob@x.org\nFriends,cy@y.org\n", Options{}, "column 2 holds accounts"},
		{"# DML\ncpu,host=a user=1.5 1700000000\n", Options{}, "line protocol"},
		{"CREATE DATABASE a WITH NAME autogen\ncpu,host=a user=1.5\n", Options{}, "line protocol"},
		{"date,open,close\n2024-03-13,1.5,2.25\n", Options{}, `column "open" holds fractions`},
		{"kwh,start,end\n1,2024-03-13,2024-03-14\n", Options{TimeColumn: "none"}, `column "start" holds times`},
		{"192.0.2.1 10\n192.0.2.2 9\n", Options{}, "holds IP addresses"},
		{"2024 3 1 10 50\n2024 3 1 10 40\n", Options{}, "who follows whom"},
		{"who,shown\nbob,true\ncy,false\n", Options{Header: "yes"}, "only true and false"},
		{"follower,followee\n1,2\n", Options{Follower: "ann"}, "leave --follower out"},
		{"1,2\n", Options{Follower: "ann"}, "--followee-column"},
		{"1,2\n", Options{Follower: "ann", FollowerColumn: "1"}, "give one of the two"},
		{`{"nodes":[{"id":1}],"links":[{"source":1,"target":2}]}`, Options{}, "several arrays"},
		{"(1, 2)\n(3, 4)\n", Options{}, "tuples"},
		{"digraph g {\na -> b;\n}", Options{}, "DOT"},
		{"*Vertices 2\n1 \"a\"\n", Options{}, "Pajek"},
		{"src,dst\n1,2\n", Options{FollowerColumn: "who"}, `whose columns are "src", "dst"`},
		{"1,2\n", Options{FollowerColumn: "1", FolloweeColumn: "1"}, "give each its own"},
		{"1,2\n", Options{Header: "maybe"}, "yes or no"},
	} {
		rows, _, err := readAll(c.text, c.options)
		if !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), c.want) || rows != nil {
			t.Errorf("%q: got %s, %v; want %q", c.text, spell(rows), err, c.want)
		}
	}
	expect(t, "% bip unweighted\n1 2\n", Options{FollowerColumn: "1", FolloweeColumn: "2"}, "1>2")
}

func TestLateSurprisesStopTheFile(t *testing.T) {
	whole := gzipped(strings.Repeat("1 2\n", 2*table.HeadLines))
	for text, want := range map[string]string{
		strings.Repeat("1,2,13/02/2024\n", table.HeadLines) + "1,2,02/13/2024\n":                      "line 1001",
		strings.Repeat(`{"src":1,"dst":2}`+"\n", table.HeadLines) + `{"src":1,"dst":2,"op":"delete"}`: `line 1001: the field "op"`,
		whole[:len(whole)-4]: "gzip data breaks off",
	} {
		if _, _, err := readAll(text, Options{}); !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
}

func TestOthersErrorsComeBack(t *testing.T) {
	broken := errors.New("connection lost")
	for _, text := range []string{"", "# c\n", "1 2\n3 4", "source,target\n"} {
		if _, err := Read("", io.MultiReader(strings.NewReader(text), iotest.ErrReader(broken)), Options{}, func(Row) error { return nil }); !errors.Is(err, broken) {
			t.Errorf("%q: got %v; want the reader's error", text, err)
		}
	}
	calls := 0
	summary, err := Read("", strings.NewReader("1 2\n3 4\n"), Options{}, func(Row) error { calls++; return io.EOF })
	if !errors.Is(err, io.EOF) || calls != 1 || summary.Read != 0 {
		t.Errorf("got %+v, %v after %d calls; want the first call's error", summary, err, calls)
	}
}

func FuzzRead(f *testing.F) {
	for _, text := range []string{
		"t\n\nto;from;ts\n1;'007;1700000000\n", "% sym dynamic\n1 2 -1 1700000000\n", "%%MatrixMarket matrix coordinate real general\n2 2 1\n1 2 3\n",
		`{"src":{"id":1},"dst":"b","op":"add"}`, "# src dst\n#a b\n1 2 2024-01-01 10:00 PM {'a': 1} # c\n", "\"from\" \"to\"\n\"1\" a b\n", ",x,y\n0,ann,bob\n",
	} {
		f.Add(text, "", uint8(0))
		f.Add(text, "2", uint8(4))
	}
	f.Fuzz(func(t *testing.T, text, column string, choice uint8) {
		options := Options{Header: []string{"", "yes", "no"}[choice%3]}
		*[]*string{&options.FollowerColumn, &options.FolloweeColumn, &options.TimeColumn, &options.ActionColumn}[choice/3%4] = column
		rows, summary, err := readAll(text, options)
		if err != nil && !errors.Is(err, fault.ErrInvalid) || summary.Read != len(rows) {
			t.Fatalf("got %d rows, %+v, %v", len(rows), summary, err)
		}
		var edges []follow.Edge
		line := 0
		for _, row := range rows {
			edge, err := follow.NewEdge(follow.KindFollow, row.Follower.String(), row.Followee.String(), row.Since)
			if err != nil || edge != row.Edge || row.Verb != follow.Follow && row.Verb != follow.Unfollow || row.Line <= line && len(rows) < table.HeadLines/2 || !row.Timed && row.Since != 0 {
				t.Fatalf("invalid row %+v: %v", row, err)
			}
			edges, line = append(edges, row.Edge), row.Line
		}
		checkRoundTrip(t, edges)
	})
}

func BenchmarkReadMillion(b *testing.B) {
	const rows = 1_000_000
	for _, shape := range []struct{ name, header, line string }{
		{"pairs", "", "%[1]d\t%[2]d\n"},
		{"epochs", "", "%[1]d %[2]d %[3]d\n"},
		{"names", "source,target\n", "u%[1]x,u%[2]x\n"},
		{"log", "ts,action,src,dst\n", "%[3]d,follow,%[1]d,%[2]d\n"},
		{"export", "follower,followee,time\n", "%[1]d,'12345678%[2]d,%[4]s\n"},
		{"jsonl", "", `{"src":%[1]d,"dst":%[2]d,"ts":%[3]d}` + "\n"},
	} {
		b.Run(shape.name, func(b *testing.B) {
			text := []byte(shape.header)
			for i := range uint32(rows) {
				at := follow.Seconds(1_700_000_000 + i)
				text = fmt.Appendf(text, shape.line, i*2654435761>>8, 1<<24+i*40503>>8, at, at.Time().Format(time.RFC3339))
			}
			b.SetBytes(int64(len(text)))
			b.ReportAllocs()
			for b.Loop() {
				if summary, err := Read("", bytes.NewReader(text), Options{}, func(Row) error { return nil }); err != nil || summary.Read != rows {
					b.Fatal(summary, err)
				}
			}
		})
	}
}
