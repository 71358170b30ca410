package influx

import (
	"bytes"
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/ingest"
)

// errorV3 is InfluxDB 3's reply to bad lines. Its clients go by the exact words of Error.
type errorV3[T lineError | []lineError] struct {
	Error string `json:"error"`
	Data  T      `json:"data"`
}

type lineError struct {
	Text    string `json:"original_line"`
	Number  int    `json:"line_number"`
	Message string `json:"error_message"`
}

func (h *Handler) writeV3(w http.ResponseWriter, r *http.Request, store string) {
	request, failure := h.parseWrite(r, store)
	acceptPartial, partialErr := parseSwitch(r.URL.Query(), "accept_partial", true)
	// A sender may ask for less, but every write waits as long as --ack says.
	_, syncErr := parseSwitch(r.URL.Query(), "no_sync", false)
	if err := cmp.Or(partialErr, syncErr); err != nil {
		failure = badRequest(err)
	}
	if failure != nil {
		h.fail(w, r, failure)
		return
	}
	var lines []lineError
	request.Whole = !acceptPartial
	request.Review = func(body []byte, omitted *ingest.Omitted) { lines = describeLines(body, omitted) }
	outcome := h.receiver.Receive(r, request)
	outcome.SetWarning(w.Header())
	switch {
	case outcome.Failure != nil:
		h.fail(w, r, outcome.Failure)
	case len(lines) == 0:
		replyEmpty(w)
	case acceptPartial:
		reply(w, http.StatusBadRequest, errorV3[[]lineError]{"partial write of line protocol occurred", lines})
	default:
		reply(w, http.StatusBadRequest, errorV3[lineError]{"parsing failed for write_lp endpoint", lines[0]})
	}
}

func parseSwitch(query url.Values, name string, usual bool) (bool, error) {
	if query.Get(name) == "" {
		return usual, nil
	}
	on, err := strconv.ParseBool(query.Get(name))
	if err != nil {
		return false, fault.Invalidf("%s is %.80q; use true or false", name, query.Get(name))
	}
	return on, nil
}

// describeLines quotes the first of the lines that had a point rejected.
func describeLines(body []byte, omitted *ingest.Omitted) (lines []lineError) {
	const maxLines, maxQuote = 1000, 200
	origins, number := omitted.Origins[:min(len(omitted.Origins), maxLines)], 0
	for text := range bytes.Lines(body) {
		if len(lines) == len(origins) {
			break
		}
		number++
		if number != int(origins[len(lines)]) {
			continue
		}
		text = bytes.TrimSpace(text)
		line := lineError{string(text[:min(len(text), maxQuote)]), number, "rejected; each kind of reason is given for at least one other line"}
		if i := slices.IndexFunc(omitted.Examples, func(e ingest.Example) bool { return e.Origin == number }); i >= 0 {
			line.Message = omitted.Examples[i].Why
		}
		lines = append(lines, line)
	}
	return lines
}
