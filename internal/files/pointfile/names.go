package pointfile

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/redoubt/redoubt/internal/files/table"
)

// The words by which a column's name says what it holds. docs/reference/series-files.md lists
// those that decide on labels. A change to them can change the series that a file gives.
var (
	timeWords = table.NewWords(`time date datetime timestamp ts t dt ds epoch unixtime unix stamp when day year yy yyyy month period
		datum zeit zeitstempel zeitpunkt uhrzeit fecha hora heure horodatage tijd tid czas дата время 日期 时间 時間 日付 日時 時刻`)
	// timeQualifiers leave a name such as time_utc meaning just the time.
	timeQualifiers = table.NewWords(`utc gmt local s sec secs seconds ms millis us micros ns nanos iso event`)
	utcNames       = table.NewWords(`utc etcutc gmt z 0 0000`)
	spanWords      = table.NewWords(`duration length elapsed pace total sunrise sunset dauer`)

	// numberedEntities are things that a file may call by a name or by a number.
	numberedEntities = table.NewWords(`sensor device host hostname server instance node station site location place city country
		region room zone symbol ticker name metric series channel machine meter probe tag store shop product customer
		account vehicle unit service pod container`)
	// namedEntities are things only in a column of text: numbers under area or user are readings.
	namedEntities = table.NewWords(`entity item province county district borough municipality area building plant turbine
		exchange market currency pair instrument asset side variable parameter indicator measure measurement
		app application job cluster namespace endpoint interface disk user`)
	keyWords = table.NewWords(`id uuid guid serial sku key ip mac zip`)
	// eventWords make a key that of one row, as in trade_id.
	eventWords  = table.NewWords(`trade order transaction tx request event entry record row trace span observation`)
	remarkWords = table.NewWords(`comment comments note notes remark remarks description desc message msg summary text status error
		quality qc flag flags attributes events weather condition conditions sky precip icon wind winddir wdir wd cbwd
		windrichtung bemerkung kommentar`)
	calendarWords  = table.NewWords(`weekday dayofweek dow day weekend month season seasons holiday wochentag`)
	rowNumberWords = table.NewWords(`no nr num number index idx row rownum rownames record seq sequence s sr sl sno`)

	// rowWords are those of the rowNumberWords that no reading is called.
	rowWords = table.NewWords(`idx row rownum rownames record seq sequence sno`)

	camelHump = regexp.MustCompile(`(\p{Ll})(\p{Lu})`)
)

// words is a column's name in lower case, cut at punctuation and camel humps.
type words []string

func wordsOf(name string) words {
	name = strings.ToLower(camelHump.ReplaceAllString(name, "$1 $2"))
	return strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func (w words) is(names ...string) bool { return len(w) == 1 && slices.Contains(names, w[0]) }

func (w words) has(set table.Words) bool {
	return slices.ContainsFunc(w, func(word string) bool { return set[word] })
}

func (w words) allIn(set table.Words) bool {
	return !slices.ContainsFunc(w, func(word string) bool { return !set[word] })
}

func (w words) endsIn(set table.Words) bool { return len(w) > 0 && set[w[len(w)-1]] }

// isTime holds for timestamp and "Time (UTC)", but not for response_time.
func (w words) isTime() bool {
	return w.has(timeWords) && !slices.ContainsFunc(w, func(word string) bool { return !timeWords[word] && !timeQualifiers[word] })
}

// mentionsTime also holds for response_time and created_at.
func (w words) mentionsTime() bool {
	return w.has(timeWords) || len(w) > 1 && w[len(w)-1] == "at"
}

// isEntity holds for host and weather_station, but not for day_name.
func (w words) isEntity() bool {
	return (w.endsIn(numberedEntities) || w.endsIn(namedEntities)) && !w.has(calendarWords)
}

// isNumberedEntity holds for sensor, but not for temp_sensor, which may be its readings.
func (w words) isNumberedEntity() bool { return len(w) == 1 && numberedEntities[w[0]] }

// isKey holds for id, order_id and station_no.
func (w words) isKey() bool {
	return w.endsIn(keyWords) || len(w) > 1 && w.has(numberedEntities) && w[len(w)-1:].is("no", "nr", "number", "code")
}

// isRowNumber holds for No and "Sr. No.", but not for s.
func (w words) isRowNumber() bool {
	return len(w) > 0 && w.allIn(rowNumberWords) && !w.is("s", "sr", "sl")
}

// isZone holds for timezone and tz_cd.
func (w words) isZone() bool {
	return slices.Contains([]string{"tz", "tzcd", "timezone", "utcoffset"}, strings.Join(w, ""))
}

// isRemark holds for note, weather_main and day_of_week.
func (w words) isRemark() bool { return w.has(remarkWords) || w.has(calendarWords) }
