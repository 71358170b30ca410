package influx

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/lineproto"
	"github.com/redoubt/redoubt/internal/front/ingest"
)

var encodings = map[string]ingest.Encoding{"": ingest.Plain, "identity": ingest.Plain, "gzip": ingest.Gzip}

// precisions has the spellings of all three versions.
var precisions = map[string]time.Duration{
	"": bySize, "auto": bySize,
	"n": time.Nanosecond, "ns": time.Nanosecond, "nanosecond": time.Nanosecond,
	"u": time.Microsecond, "us": time.Microsecond, "µ": time.Microsecond, "µs": time.Microsecond, "microsecond": time.Microsecond,
	"ms": time.Millisecond, "millisecond": time.Millisecond,
	"s": time.Second, "second": time.Second, "m": time.Minute, "h": time.Hour,
}

// parseWrite reads the headers and parameters that all versions have.
func (h *Handler) parseWrite(r *http.Request, store string) (none ingest.Request, _ *ingest.Failure) {
	query := r.URL.Query()
	encoding, known := encodings[strings.ToLower(r.Header.Get("Content-Encoding"))]
	if !known {
		return none, &ingest.Failure{
			Status:  http.StatusUnsupportedMediaType,
			Message: fmt.Sprintf("the Content-Encoding %.80q is not supported; use gzip or none", r.Header.Get("Content-Encoding")),
		}
	}
	unit, known := precisions[query.Get("precision")]
	if !known {
		return none, badRequest(fault.Invalidf("the precision %.80q is not known; use ns, us, ms, s, m, h or auto", query.Get("precision")))
	}
	// A bucket may be spelled database/retention-policy.
	name, policy, _ := strings.Cut(cmp.Or(query.Get("bucket"), query.Get("db")), "/")
	database := lineproto.Database(name, cmp.Or(policy, query.Get("rp")))
	if err := lineproto.CheckDatabase(database); err != nil {
		return none, badRequest(err)
	}
	return ingest.Request{
		Store: store, Preferred: name, Encoding: encoding,
		Decode: func(body []byte, batch *ingest.Batch) error {
			return newDecoder(batch, database, unit, h.receiver.Now()).decode(body)
		},
	}, nil
}

func badRequest(err error) *ingest.Failure {
	return &ingest.Failure{Status: http.StatusBadRequest, Message: err.Error()}
}

func (h *Handler) write(w http.ResponseWriter, r *http.Request, store string) {
	request, failure := h.parseWrite(r, store)
	if failure != nil {
		h.fail(w, r, failure)
		return
	}
	outcome := h.receiver.Receive(r, request)
	outcome.SetWarning(w.Header())
	switch {
	case outcome.Failure != nil:
		h.fail(w, r, outcome.Failure)
	case outcome.Total() == 0:
		replyEmpty(w)
	case isV2(r) && outcome.Rejected[ingest.Invalid] == 0:
		h.Refuse(w, r, http.StatusUnprocessableEntity, describePartial(&outcome))
	default:
		h.Refuse(w, r, http.StatusBadRequest, describePartial(&outcome))
	}
}

// describePartial starts with the words by which clients know not to resend.
func describePartial(o *ingest.Outcome) string {
	parts := []string{fmt.Sprintf("partial write: stored=%d dropped=%d, in lines %s", o.Stored, o.Total(), spellLines(o.Origins))}
	for _, example := range o.Examples {
		parts = append(parts, fmt.Sprintf("line %d: %s", example.Origin, example.Why))
	}
	return strings.Join(parts, " | ")
}

// spellLines writes ascending numbers as in "2, 5-9".
func spellLines(lines []int32) string {
	const maxRuns = 1000
	var runs []string
	for len(lines) > 0 && len(runs) < maxRuns {
		n := 1
		for n < len(lines) && lines[n] == lines[n-1]+1 {
			n++
		}
		run := fmt.Sprint(lines[0])
		if n > 1 {
			run += fmt.Sprint("-", lines[n-1])
		}
		runs, lines = append(runs, run), lines[n:]
	}
	if len(lines) > 0 {
		runs = append(runs, fmt.Sprintf("and %d more", len(lines)))
	}
	return strings.Join(runs, ", ")
}
