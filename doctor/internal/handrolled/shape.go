package handrolled

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/redoubt/redoubt/internal/series/adopt"
)

// Marks stand for what varies among the keys of a shape. No name that is considered has them.
const (
	anyID   = "\x00"
	anyTime = "\x01"
)

// shape is a key's name with its ids and its time marked, a part at a time.
type shape []part

// part is a word, and the separator that follows it.
type part struct{ word, separator string }

func (s shape) String() string {
	var text strings.Builder
	for _, p := range s {
		text.WriteString(p.word)
		text.WriteString(p.separator)
	}
	return text.String()
}

// stem is what comes before the id in sensor-12 or {host7}. It cannot be hexadecimal digits.
var stem = regexp.MustCompile(`^\{?([A-Za-z]*[g-zG-Z][A-Za-z]*[._/|-]?)*`)

func shapeOf(name string, t keyTime) shape {
	if t.format == nil {
		return splitWords(nil, name, "")
	}
	var s shape
	if t.start > 0 {
		s = splitWords(s, name[:t.start-1], name[t.start-1:t.start])
	}
	if t.end == len(name) {
		return append(s, part{anyTime, ""})
	}
	return splitWords(append(s, part{anyTime, name[t.end : t.end+1]}), name[t.end+1:], "")
}

func splitWords(s shape, text, lastSeparator string) shape {
	for word := range strings.SplitSeq(text, ":") {
		if strings.ContainsAny(word, "0123456789") {
			marked := stem.FindString(word) + anyID
			if strings.HasSuffix(word, "}") {
				marked += "}"
			}
			word = marked
		}
		s = append(s, part{word, ":"})
	}
	s[len(s)-1].separator = lastSeparator
	return s
}

// pattern spells a shape for series adopt, with timePart for its time, or a label if that is "".
func (s shape) pattern(timePart string) string {
	var text strings.Builder
	named := slices.ContainsFunc(s, func(p part) bool { return strings.ContainsFunc(p.word, unicode.IsLetter) })
	labels := 0
	for _, p := range s {
		before, after, isID := strings.Cut(p.word, anyID)
		if p.word == anyTime && timePart == "" {
			before, isID = "", true
		}
		if p.word == anyTime && !isID {
			text.WriteString(timePart + p.separator)
			continue
		}
		text.WriteString(adopt.Literal(before))
		if isID {
			placeholder := "id"
			if !named {
				placeholder, named = "name", true
			} else {
				labels++
				if labels > 1 {
					placeholder += strconv.Itoa(labels)
				}
			}
			// The id may have this separator too, and the time is what follows the last.
			if p.separator != "" && p.separator != ":" && p.separator != "-" {
				placeholder += "..."
			}
			text.WriteString("{" + placeholder + "}")
		}
		text.WriteString(after + p.separator)
	}
	if strings.HasPrefix(text.String(), "-") { // It would be taken for a flag.
		return `\` + text.String()
	}
	return text.String()
}
