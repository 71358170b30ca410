package handrolled

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/series/adopt"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/point"
)

// interpretation is a pattern and a format under which a family's samples are series.
type interpretation struct {
	pattern string
	format  adopt.Format
	series  map[labels.ID][]point.Point
	// timeIsID is set if what looked like the keys' time has nothing to do with their points.
	timeIsID bool
}

func (f *Family) excerpts() (all []adopt.Excerpt) {
	for _, s := range f.samples {
		all = append(all, s.excerpts...)
	}
	return all
}

func (f *Family) interpret() (i interpretation, ok bool) {
	excerpts := f.excerpts()
	if len(excerpts) == 0 {
		return i, false
	}
	timePart := "*"
	switch f.Type {
	case "string":
		timePart, i.format.KeyTime = "{time}", f.format.flag
	case "zset":
		if !slices.ContainsFunc(excerpts, hasReadings) {
			return i, false
		}
	case "hash":
		if unit := f.offsetUnit(); unit > 0 {
			timePart, i.format.KeyTime, i.format.OffsetUnit = "{time}", f.format.flag, unit
		}
	case "stream":
		i.format, ok = streamFormat(excerpts)
		if !ok {
			return i, false
		}
	}
	i.pattern = f.shape.pattern(timePart)
	if f.format != nil && timePart == "*" && !f.keyTimesFit(i) {
		// A * would pour different series into one.
		i.pattern, i.timeIsID = f.shape.pattern(""), true
	}
	var err error
	i.series, err = adopt.Try(i.pattern, i.format, excerpts)
	return i, err == nil && len(i.series) >= f.seriesRead()
}

func (f *Family) seriesRead() (read int) {
	for _, s := range f.samples {
		read += min(1, len(s.excerpts))
	}
	return read
}

// keyTimesFit reports whether each key's points lie about the time in its name.
func (f *Family) keyTimesFit(i interpretation) bool {
	// A key may be named in any zone, and an epoch does not show how long its bucket is.
	const zones, longestBucket = 14 * time.Hour, 31 * day
	for _, s := range f.samples {
		for n := range s.excerpts {
			series, _ := adopt.Try(i.pattern, i.format, s.excerpts[n:n+1]) // The caller tries them all again.
			for _, points := range series {
				since := time.UnixMicro(points[0].Time).Sub(s.keys[n].time)
				if since < -zones || since > zones+cmp.Or(f.format.bucket, longestBucket) {
					return false
				}
			}
		}
	}
	return true
}

// hasReadings tells a sorted set of values from one of ids by time, such as a list of followers.
func hasReadings(e adopt.Excerpt) bool {
	for _, z := range e.Members {
		if member, _ := z.Member.(string); strings.ContainsAny(member, ":.") {
			return true
		}
	}
	return false
}

// offsetUnit returns the coarsest unit in which hashes' fields are offsets within
// their buckets, or 0 if they are not evenly spaced small numbers.
func (f *Family) offsetUnit() time.Duration {
	if f.format == nil {
		return 0
	}
	bucket, largest, steps, total := f.format.bucket, 0, map[int]int{}, 0
	for _, s := range f.samples {
		for n, e := range s.excerpts {
			var offsets []int
			for field := range e.Fields {
				offset, err := strconv.Atoi(field)
				if err != nil || offset < 0 {
					return 0
				}
				offsets, largest = append(offsets, offset), max(largest, offset)
			}
			slices.Sort(offsets)
			for j := 1; j < len(offsets); j++ {
				steps[offsets[j]-offsets[j-1]]++
				total++
			}
			if n > 0 && f.format.bucket == 0 {
				gap := s.keys[n].time.Sub(s.keys[n-1].time)
				bucket = min(cmp.Or(bucket, gap), gap)
			}
		}
	}
	if total == 0 || 2*slices.Max(slices.Collect(maps.Values(steps))) < total {
		return 0
	}
	units := []time.Duration{day, time.Hour, time.Minute, time.Second, time.Millisecond}
	if bucket == 0 { // A lone key with an epoch in its name.
		bucket, units = day, units[3:]
	}
	for _, unit := range units {
		if int64(largest) < int64(bucket/unit) {
			return unit
		}
	}
	return 0
}

var idField = regexp.MustCompile(`(?i:(^|[^a-z])id)$|[a-z]I[dD]$`)

// streamFormat makes labels of the fields that have text or ids, provided that those
// repeat: entries that each have their own are events or jobs.
func streamFormat(excerpts []adopt.Excerpt) (format adopt.Format, ok bool) {
	values, isLabel, entries := map[string]map[string]bool{}, map[string]bool{}, 0
	for _, e := range excerpts {
		for _, entry := range e.Entries {
			entries++
			for field, value := range entry.Values {
				text, _ := value.(string)
				if values[field] == nil {
					values[field] = map[string]bool{}
				}
				_, err := strconv.ParseFloat(text, 64)
				values[field][text], isLabel[field] = true, isLabel[field] || err != nil || idField.MatchString(field)
			}
		}
	}
	for _, field := range slices.Sorted(maps.Keys(values)) {
		switch {
		case !isPlain(field):
			return format, false
		case adopt.IsTimeField(field) && format.TimeField == "":
			format.TimeField = field
		case isLabel[field] && len(values[field])*fewestInSeries > entries:
			return format, false
		case isLabel[field]:
			format.LabelFields = append(format.LabelFields, field)
		}
	}
	return format, true
}
