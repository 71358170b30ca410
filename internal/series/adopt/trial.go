package adopt

import (
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/point"
)

// Excerpt is some of a key's content, in the one field that suits its type.
type Excerpt struct {
	Key     string
	String  *string
	Members []redis.Z
	Fields  map[string]string
	Entries []redis.XMessage
}

// Try returns the series, each in order of time, that a Source with this pattern
// and format would find in the excerpts. It fails unless all of them can be read.
func Try(pattern string, format Format, excerpts []Excerpt) (map[labels.ID][]point.Point, error) {
	spool := NewSpool()
	defer spool.Close()
	r, err := Source{Client: &redisx.Client{}, Pattern: pattern, Format: format, Span: point.Always}.newReader(spool)
	for i := 0; i < len(excerpts) && err == nil; i++ {
		err = r.readExcerpt(excerpts[i])
	}
	if err != nil {
		return nil, err
	} else if len(r.survey.Unreadable) > 0 {
		return nil, flaw(r.survey.Unreadable[0].Reason)
	}
	series := map[labels.ID][]point.Point{}
	return series, spool.Each(func(id labels.ID, p point.Point) error {
		series[id] = append(series[id], p)
		return nil
	})
}

func (r *reader) readExcerpt(e Excerpt) (err error) {
	parts, ok := r.pattern.match(e.Key)
	if !ok {
		return fault.Invalidf("%s does not fit the pattern", locate(e.Key, ""))
	}
	k := key{e.Key, parts}
	if e.String != nil {
		return r.readString(k, *e.String)
	} else if e.Entries != nil {
		for i := 0; i < len(e.Entries) && err == nil; i++ {
			err = r.readEntry(k, e.Entries[i])
		}
		return err
	}
	id, start, err := r.bucketOf(k)
	for i := 0; i < len(e.Members) && err == nil; i++ {
		member, _ := e.Members[i].Member.(string)
		err = r.readMember(k, id, member, strconv.FormatFloat(e.Members[i].Score, 'f', -1, 64))
	}
	for field, value := range e.Fields {
		if err == nil {
			err = r.readField(k, id, start, field, value)
		}
	}
	return err
}

// Literal returns the piece of a pattern that matches exactly text.
func Literal(text string) string {
	var escaped strings.Builder
	for i := range len(text) {
		if text[i] == '*' || text[i] == '\\' || placeholder.MatchString(text[i:]) {
			escaped.WriteByte('\\')
		}
		escaped.WriteByte(text[i])
	}
	return escaped.String()
}

// IsTimeField reports whether a stream's field has a name that suggests the entry's time.
func IsTimeField(field string) bool { return slices.Contains(timeFields, strings.ToLower(field)) }
