package promapi

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/common/model"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/front/promparse"
)

const (
	maxBody = 1 << 20
	// Times are held within this many seconds of 1970, far beyond any point's.
	farthest = 1e13
)

// Clients of Prometheus send these for "no bound".
var unbounded = map[string]float64{"-292273086-05-16T16:47:06Z": -farthest, "292277025-08-18T07:12:54.999999999Z": farthest}

// params reads a request's parameters, and keeps the first fault that it finds.
type params struct {
	*http.Request
	err error
}

func readParams(w http.ResponseWriter, r *http.Request) *params {
	// A form is read whole, into a buffer that doubles, and then parsed.
	const formCopies = 4
	size := int(min(r.ContentLength, maxBody))
	if size < 0 {
		size = maxBody
	}
	if err := budget.Of(r.Context()).Hold(formCopies * size); err != nil {
		return &params{Request: r, err: err}
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	err := r.ParseForm()
	if err == nil {
		err = r.ParseMultipartForm(maxBody)
		if errors.Is(err, http.ErrNotMultipart) {
			err = nil
		}
	}
	p := &params{Request: r}
	if large, ok := errors.AsType[*http.MaxBytesError](err); ok {
		p.err = &failure{http.StatusRequestEntityTooLarge, kindBadData, fmt.Sprintf("the request's body is over the limit of %d bytes", large.Limit)}
	} else if err != nil {
		p.err = &failure{http.StatusBadRequest, kindBadData, "error parsing form values: " + err.Error()}
	}
	return p
}

func (p *params) reject(name, format string, args ...any) {
	if p.err == nil {
		p.err = badParameter(name, fmt.Errorf(format, args...))
	}
}

func (p *params) require(names ...string) {
	for _, name := range names {
		if p.Form.Get(name) == "" {
			p.reject(name, "it is missing")
		}
	}
}

// expressions returns all the values of a parameter that holds PromQL.
func (p *params) expressions(name string) []string {
	if err := promparse.CheckSize(p.Form[name]); err != nil {
		p.reject(name, "%w", err)
	}
	return p.Form[name]
}

func (p *params) query() string {
	p.expressions("query")
	return p.Form.Get("query")
}

func (p *params) time(name string, otherwise time.Time) time.Time {
	text := p.Form.Get(name)
	if text == "" {
		return otherwise
	}
	if t, err := time.Parse(time.RFC3339Nano, text); err == nil {
		return t
	}
	seconds, ok := unbounded[text]
	if !ok {
		var err error
		seconds, err = strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(seconds) {
			p.reject(name, "cannot parse %.100q to a valid timestamp; use Unix seconds or RFC 3339", text)
			return otherwise
		}
	}
	return time.UnixMilli(int64(math.Round(min(max(seconds, -farthest), farthest) * 1000)))
}

func (p *params) duration(name string, otherwise time.Duration) time.Duration {
	text := p.Form.Get(name)
	if text == "" {
		return otherwise
	}
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && math.Abs(seconds) < math.MaxInt64/1e9 {
		return time.Duration(math.Round(seconds * 1e9))
	}
	d, err := model.ParseDuration(text)
	if err != nil {
		p.reject(name, "cannot parse %.100q to a valid duration; use seconds, or a form such as 1m30s", text)
	}
	return time.Duration(d)
}

// limit returns zero for none.
func (p *params) limit() int {
	text := p.Form.Get("limit")
	if text == "" {
		return 0
	}
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 0 {
		p.reject("limit", "%.100q is not a whole number from 0 up", text)
	}
	return min(limit, math.MaxInt32)
}
