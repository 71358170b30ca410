package edgefile

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/base/fault"
)

func expectQuestion(t *testing.T, text, cause, flag string) {
	t.Helper()
	rows, _, err := readAll(text, Options{})
	if !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), flag) || rows != nil {
		t.Errorf("%q: got %s, %v; want %q and %s", text, spell(rows), err, cause, flag)
	}
}

func TestLoneRowOfWordsIsNoEdgeByGuess(t *testing.T) {
	for _, text := range []string{"wer,wen\n", "Who\tWhom\n\n", "col1;col2", "sensor_10293,reading\n", "follower,notes\n", "# none today\nwer wen\n", "Report,\nwer,wen\n,\n"} {
		expectQuestion(t, text, "could be a header or an edge", "--header")
	}
	expect(t, "wer,wen\n", Options{Header: "yes"}, "")
	expect(t, "ann,bob\n", Options{Header: "no"}, "ann>bob")
	expectEach(t, "ann>bob", "ann,bob,3\n", "# follower followee\nann bob\n")
	expectEach(t, "u10293>u48576", "u10293,u48576\n")
}

// pairs returns twelve rows of two numbers that lie apart.
func pairs(format string, step, width int) (text string) {
	for i := range 12 {
		text += fmt.Sprintf(format, i*step, i*step+width)
	}
	return text
}

func TestOtherTablesAreNoGraphs(t *testing.T) {
	const blocks = "203.0.113.0\t203.0.113.255\t24\t310\n192.0.2.0\t192.0.2.255\t24\t9\n"
	for text, cause := range map[string]string{
		"Start\tEnd\tNetblock\tAttacks\n" + blocks: "ranges of IP addresses",
		blocks:                                         "ranges of IP addresses",
		"ip_from,ip_to\n192.0.2.1,192.0.2.9\n":         "ranges of IP addresses",
		pairs("%d,%d,DE\n", 256, 255):                  "ranges of whole numbers",
		"from,to\n" + pairs("%d,%d\n", 100, 99):        "ranges of whole numbers",
		"chrom,start,end\nc1,5,90\nc1,20,70\n":         "who follows whom",
		"valid_from,valid_to\n2024-01-01,2024-02-01\n": "holds times",
		"source,target\n1.5,2.5\n":                     "holds fractions",
		"hour,visits\n1,20\n2,1\n":                     "who follows whom",
		"x,y\n1,2\n2,3\n":                              "who follows whom",
		"time,a,b\n2024-03-13,1,2\n":                   "who follows whom",
		"name,city,age\nann,Oslo,31\nbob,Rome,40\n":    "who follows whom",
		"name,mpg,origin\nbeetle,26,Europe\n":          "who follows whom",
		"user,following\nann,12\nbob,40\n":             "may not hold users",
		"1700000000,5\n1700000060,7\n":                 "times of readings",
		"203.0.113.9 192.0.2.1 198.51.100.7\n":         "lists of IP addresses",
	} {
		expectQuestion(t, text, cause, "--follower-column and --followee-column")
	}
	expect(t, blocks, Options{FollowerColumn: "1", FolloweeColumn: "2"}, "203.0.113.0>203.0.113.255 192.0.2.0>192.0.2.255")
	expect(t, "wer;wen\n1;2\n", Options{FollowerColumn: "wer", FolloweeColumn: "wen"}, "1>2")
}

func TestReadingsAreNoGraph(t *testing.T) {
	rowsOf := func(row func(i, reading int) (int, int)) (text string) {
		for i, reading := range []int{31, 7, 55, 7, 90, 12, 48, 63, 20, 81} {
			a, b := row(i, reading)
			text += fmt.Sprintf("%d,%d\n", a, b)
		}
		return text
	}
	const epoch = 1_700_000_000
	for _, row := range []func(i, reading int) (int, int){
		func(i, reading int) (int, int) { return epoch - i*i, reading },
		func(i, reading int) (int, int) { return epoch + i/3, reading },
		func(i, reading int) (int, int) { return epoch + reading, i },
		func(i, reading int) (int, int) { return reading, epoch + 60*i },
		func(i, reading int) (int, int) { return epoch + 60*i, epoch + 1000*reading },
		func(i, reading int) (int, int) { return 1990 + i, reading },
		func(i, reading int) (int, int) { return 202401 + i, reading },
		func(i, reading int) (int, int) { return 300 * i, reading },
	} {
		expectQuestion(t, rowsOf(row), "times of readings", "--follower-column")
	}
	expectQuestion(t, "2024-01-01,5\n2024-01-02,7\n", "column 1 holds times", "--follower-column")
	for _, row := range []func(i, user int) (int, int){
		func(i, user int) (int, int) { return i, user },
		func(i, _ int) (int, int) { return 1000 + 7*i, 1 },
		func(_, user int) (int, int) { return epoch, user },
		func(_, user int) (int, int) { return epoch + user, 12 },
		func(i, _ int) (int, int) { return 1990 + i, 1990 + (i+3)%10 },
	} {
		if rows, _, err := readAll(rowsOf(row), Options{}); err != nil || len(rows) != 10 {
			t.Errorf("%q: got %s, %v", rowsOf(row), spell(rows), err)
		}
	}
}

func TestGraphsThatLookLikeRangesLoad(t *testing.T) {
	for _, text := range []string{pairs("%d %d\n", 2, 1), pairs("%d %d\n", 5, 5), "follower,followee\n" + pairs("%d,%d\n", 100, 99)} {
		if rows, _, err := readAll(text, Options{}); err != nil || len(rows) != 12 {
			t.Errorf("%q: got %s, %v", text, spell(rows), err)
		}
	}
}
