package timetext

import (
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// scanner takes a date apart by its tokens. General date parsers settle an
// ambiguous date or an unknown zone by guessing; this one leaves both open.
type scanner struct {
	spelling
	rest      string
	numbers   [3]string // the date's, in the order written
	count     int
	monthName int
	dashed    bool
}

// scan reads a date with an optional clock and offset. It checks the shape
// only, not the calendar.
func scan(text string) (spelling, bool) {
	if s, ok := scanPlain(text); ok {
		return s, true
	}
	s := scanner{rest: text}
	ok := s.tokens() && s.arrangeDate()
	return s.spelling, ok
}

// scanPlain is the fast path, for the commonest spelling: 2026-03-29 14:30:00, or with T and Z.
func scanPlain(text string) (spelling, bool) {
	const shape = "0000-00-00 00:00:00"
	text, isUTC := strings.CutSuffix(text, "Z")
	if len(text) != len(shape) {
		return spelling{}, false
	}
	for i := range len(shape) {
		if c := text[i]; c != shape[i] && (shape[i] != '0' || !isDigit(c)) && (shape[i] != ' ' || c != 'T') {
			return spelling{}, false
		}
	}
	return spelling{
		year: value(text[:4]), month: value(text[5:7]), day: value(text[8:10]),
		hour: value(text[11:13]), minute: value(text[14:16]), second: value(text[17:]),
		hasClock: true, hasOffset: isUTC,
	}, true
}

func (s *scanner) tokens() bool {
	const longest = 80
	ok := len(s.rest) <= longest && !strings.HasPrefix(s.rest, "-")
	for ok && s.rest != "" {
		switch c := s.rest[0]; {
		case isDigit(c):
			ok = s.digits()
		case s.hasClock && (c == '+' || c == '-'):
			ok = s.zoneOffset()
		case c == '-':
			s.dashed, s.rest = true, s.rest[1:]
		case c == ' ' || c == '/' || c == '.' || c == ',' || c == ':' || c == '_',
			c == 'T' && len(s.rest) > 1 && isDigit(s.rest[1]):
			s.rest = s.rest[1:]
		default:
			ok = s.word()
		}
	}
	return ok
}

func (s *scanner) hasDate() bool { return s.count == 3 || s.count == 2 && s.monthName != 0 }

func (s *scanner) digits() bool {
	var digits string
	digits, s.rest = cutDigits(s.rest)
	switch n := len(digits); {
	case n <= 2 && !s.hasClock && strings.HasPrefix(s.rest, ":"):
		return s.clock(digits, ":")
	case n <= 2 && !s.hasClock && s.hasDate() && len(s.rest) > 2 && s.rest[0] == '.' && isDigit(s.rest[1]) && isDigit(s.rest[2]):
		return s.clock(digits, ".")
	case s.count == 0 && n >= 8:
		s.numbers, s.count = [3]string{digits[:4], digits[4:6], digits[6:8]}, 3
		return n == 8 || s.compactClock(digits[8:])
	case !s.hasDate():
		s.numbers[s.count] = digits
		s.count++
		return n <= 2 || n == 4
	case !s.hasClock:
		return s.compactClock(digits)
	}
	return false
}

func (s *scanner) clock(hour, joint string) bool {
	s.hasClock, s.hour = true, value(hour)
	var digits string
	for _, field := range [...]*int{&s.minute, &s.second} {
		if !strings.HasPrefix(s.rest, joint) {
			// A fraction here would be of a minute.
			return len(s.rest) < 2 || s.rest[0] != '.' && s.rest[0] != ',' || !isDigit(s.rest[1])
		}
		digits, s.rest = cutDigits(s.rest[1:])
		if digits == "" || len(digits) > 2 {
			return false
		}
		*field = value(digits)
	}
	s.fraction()
	return true
}

// compactClock reads H, HH, HHMM, HHMMSS, or HHMMSS with three digits of milliseconds.
func (s *scanner) compactClock(digits string) bool {
	s.hasClock = true
	switch len(digits) {
	case 6, 9:
		s.second, s.nano = value(digits[4:6]), billionths(digits[6:])
		s.fraction()
		fallthrough
	case 4:
		s.hour, s.minute = value(digits[:2]), value(digits[2:4])
	case 1, 2:
		s.hour = value(digits)
	default:
		return false
	}
	// In 10-30 the dash is more likely a colon than the start of an offset.
	return len(digits) > 2 || !strings.HasPrefix(s.rest, "-")
}

func (s *scanner) fraction() {
	if len(s.rest) > 1 && (s.rest[0] == '.' || s.rest[0] == ',') && isDigit(s.rest[1]) {
		var digits string
		digits, s.rest = cutDigits(s.rest[1:])
		s.nano = billionths(digits)
	}
}

// zoneOffset reads ±H, ±HH, ±HHMM or ±HH:MM.
func (s *scanner) zoneOffset() bool {
	sign := s.rest[0]
	var hours, minutes string
	hours, s.rest = cutDigits(s.rest[1:])
	if len(hours) == 4 {
		hours, minutes = hours[:2], hours[2:]
	} else if strings.HasPrefix(s.rest, ":") {
		minutes, s.rest = cutDigits(s.rest[1:])
		if len(minutes) != 2 {
			return false
		}
	}
	if hours == "" || len(hours) > 2 || value(hours) > 23 || value(minutes) > 59 {
		return false
	}
	offset := value(hours)*3600 + value(minutes)*60
	if sign == '-' {
		offset = -offset
	}
	agrees := s.offset == 0 || s.offset == offset
	s.hasOffset, s.offset = true, offset
	return agrees
}

func (s *scanner) word() bool {
	if s.rest == "Z" {
		s.hasOffset, s.rest = true, ""
		return s.offset == 0
	}
	if r, size := utf8.DecodeRuneInString(s.rest); unicode.IsSpace(r) {
		s.rest = s.rest[size:]
		return true
	}
	if s.hasOffset && s.rest[0] == '(' && strings.HasSuffix(s.rest, ")") {
		s.rest = "" // JavaScript spells the zone out after its offset.
		return true
	}
	rest := strings.TrimLeftFunc(s.rest, unicode.IsLetter)
	word := s.rest[:len(s.rest)-len(rest)]
	s.rest = rest
	lower := strings.ToLower(word)
	switch lower {
	case "z", "utc", "gmt":
		s.hasOffset = true
		return true
	case "am", "pm":
		onDial := s.hasClock && s.hour <= 12
		s.hour %= 12
		if lower == "pm" {
			s.hour += 12
		}
		return onDial
	case "t", "at", "of", "st", "nd", "rd", "th", "年", "月", "日", "년", "월", "일":
		return s.count > 0
	}
	if month, known := calendarWords[lower]; known {
		if month != 0 && s.monthName != 0 {
			return false
		}
		s.monthName = max(s.monthName, month)
		return true
	}
	s.abbreviation = word
	return s.hasClock && len(word) >= 3 && len(word) <= 5 && word == strings.ToUpper(word)
}

// calendarWords maps the months' English names to their numbers, and the
// weekdays' to 0.
var calendarWords = func() map[string]int {
	words := map[string]int{"sept": 9}
	add := func(name string, number int) {
		name = strings.ToLower(name)
		words[name], words[name[:3]] = number, number
	}
	for month := time.January; month <= time.December; month++ {
		add(month.String(), int(month))
	}
	for day := time.Sunday; day <= time.Saturday; day++ {
		add(day.String(), 0)
	}
	return words
}()

// foreignDays are the weekdays in German, French, Spanish, Italian and Dutch.
var foreignDays = strings.Fields(`montag dienstag mittwoch donnerstag freitag samstag sonntag
	lundi mardi mercredi jeudi vendredi samedi dimanche lunes martes miércoles jueves viernes sábado domingo
	lunedì martedì mercoledì giovedì venerdì sabato domenica maandag dinsdag woensdag donderdag vrijdag zaterdag zondag`)

// IsDayOrMonth reports whether text is just the name of a weekday or a month.
func IsDayOrMonth(text string) bool {
	name := strings.ToLower(strings.TrimSuffix(text, "."))
	_, known := calendarWords[name]
	return known || slices.Contains(foreignDays, name)
}

var dottedClock = regexp.MustCompile(`^([01]?\d|2[0-4])\.[0-5]\d\.[0-5]\d([.,]\d+)?$`)

// IsDottedClock reports whether text could be a time of day such as 18.30.00.
func IsDottedClock(text string) bool { return dottedClock.MatchString(text) }

// arrangeDate decides which number is the year, the month and the day.
func (s *scanner) arrangeDate() bool {
	a, b, c := s.numbers[0], s.numbers[1], s.numbers[2]
	var year, month, day string
	switch named := s.monthName != 0; {
	case named && s.count == 1 && len(a) == 4:
		year, day = a, "1"
	case named && s.count == 2 && len(a) == 4:
		year, day = a, b
	case named && s.count == 2:
		day, year = a, b
	case named:
		return false
	case s.count == 2 && len(a) == 4:
		year, month, day = a, b, "1"
	case s.count == 2 && len(b) == 4:
		month, year, day = a, b, "1"
	case s.count == 3 && len(a) == 4:
		year, month, day = a, b, c
	case s.count == 3 && (len(c) == 4 || !s.dashed): // 24-03-13 may well start with its year.
		day, month, year, s.yearLast = a, b, c, true
	default:
		return false
	}
	s.year, s.month, s.day = value(year), max(s.monthName, value(month)), value(day)
	s.shortYear = len(year) == 2
	if s.shortYear {
		s.year = 1969 + (s.year+31)%100 // POSIX's window, 1969 to 2068
	}
	return len(year) > 1 && len(month) <= 2 && len(day) <= 2 && (s.hasDate() || !s.hasClock)
}

// isCompactDate reports whether a number reads as YYYYMMDD in recent times,
// with or without a clock after it.
func isCompactDate(text string) bool {
	s, ok := scan(text)
	digits, _ := cutDigits(text)
	return ok && len(digits) >= 8 && (len(digits)%2 == 0 || len(digits) == len("20060102150405000")) && s.exists() && s.year >= 1800 && s.year < 2100
}

// hasEpochLength holds for YYYYMMDDHH, which is as long as today's Unix seconds.
func hasEpochLength(text string) bool { return len(text) == len("2006010215") }
