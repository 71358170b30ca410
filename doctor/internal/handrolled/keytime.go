package handrolled

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// timeFormat is a way in which keys spell a time.
type timeFormat struct {
	// flag is the value of --key-time, or "" if adoption needs none.
	flag string
	// layout is Go's. Without one the time is a number: of buckets, or else an epoch.
	layout string
	// bucket is how long the keys last, if the format shows it.
	bucket time.Duration
}

const day = 24 * time.Hour

var timeFormats = []*timeFormat{
	{"", time.RFC3339, 0},
	{"%Y-%m-%dT%H", "2006-01-02T15", time.Hour},
	{"%Y-%m-%d", time.DateOnly, day},
	{"%Y-%m", "2006-01", 31 * day},
	{"%Y%m%d%H%M%S", "20060102150405", time.Second},
	{"%Y%m%d%H%M", "200601021504", time.Minute},
	{"%Y%m%d%H", "2006010215", time.Hour},
	{"%Y%m%d", "20060102", day},
	{"", "", 0},
	{"1m", "", time.Minute},
	{"1h", "", time.Hour},
}

// separators may stand on either side of a time.
const separators = ":._/|-"

var timeLike = regexp.MustCompile(`\d{4}-\d\d(-\d\d(T\d\d(:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d))?)?)?|\d{10}\.\d+|\d{6,}`)

// keyTime is a time in a key's name, at [start, end).
type keyTime struct {
	format     *timeFormat
	at         time.Time
	start, end int
}

// findTime returns the last time in a name. The format is nil if there is none.
func findTime(name string, now time.Time) keyTime {
	// Numbers from further back are more often ids than times.
	earliest, latest := now.AddDate(-15, 0, 0), now.AddDate(0, 1, 0)
	isEdge := func(i int) bool { return i < 0 || i == len(name) || strings.IndexByte(separators, name[i]) >= 0 }
	for _, span := range slices.Backward(timeLike.FindAllStringIndex(name, -1)) {
		if !isEdge(span[0]-1) || !isEdge(span[1]) {
			continue
		}
		for _, format := range timeFormats {
			if at := format.read(name[span[0]:span[1]]); at.After(earliest) && at.Before(latest) {
				return keyTime{format, at, span[0], span[1]}
			}
		}
	}
	return keyTime{}
}

func (f *timeFormat) countsBuckets() bool { return f.layout == "" && f.bucket > 0 }

// read returns the zero time for text of another format.
func (f *timeFormat) read(text string) time.Time {
	if f.layout != "" {
		if f.layout != time.RFC3339 && len(text) != len(f.layout) {
			return time.Time{}
		}
		at, _ := time.Parse(f.layout, text)
		return at
	}
	const digitsOfSeconds = 10
	whole, _, _ := strings.Cut(text, ".")
	n, err := strconv.ParseInt(whole, 10, 64)
	switch extra := len(whole) - digitsOfSeconds; {
	case err != nil:
	case f.countsBuckets() && extra < 0:
		return time.Unix(n*int64(f.bucket.Seconds()), 0)
	case !f.countsBuckets() && extra >= 0 && extra%3 == 0:
		for range 9 - extra {
			n *= 10
		}
		return time.Unix(0, n)
	}
	return time.Time{}
}
