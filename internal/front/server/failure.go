package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"regexp"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/api/seriesapi"
)

// failure is every error reply.
type failure struct {
	Report
	status  int
	headers http.Header
}

func (f *failure) Error() string           { return f.Problem.Message }
func (f *failure) GetStatus() int          { return f.status }
func (f *failure) GetHeaders() http.Header { return f.headers }

// parameterFlag finds the flags in a message that are query parameters here.
var parameterFlag = regexp.MustCompile(`(^|[ (])--(from|to|all|tz|step|agg|by|empty|reverse|limit|cursor|format|label|time|decimal|skip|max|wait|term|since|until|name|key|offset|value|kind|column|allow|header|follower|followee|action|members|undirected)\b`)

// switchFlag finds those that take no value, where a parameter needs one.
var switchFlag = regexp.MustCompile(`(^|[ (])--(force|keep-private|with-allowances|bans-only)\b`)

func failureOf(err error) *failure {
	f := &failure{ReportOf(err), fault.Classify(err).HTTPStatus, http.Header{}}
	f.Problem.Message = parameterFlag.ReplaceAllString(switchFlag.ReplaceAllString(f.Problem.Message, "$1?$2=true"), "$1?$2")
	if errors.Is(err, fault.ErrTryAgain) {
		f.headers.Set("Retry-After", "1")
	}
	// Unlike a 400 or a 503, these two say that the rest of the points are stored.
	if limited, ok := errors.AsType[*seriesapi.RateError](err); ok {
		f.status = http.StatusTooManyRequests
		f.headers.Set("Retry-After", fmt.Sprint(max(1, math.Ceil(limited.Wait.Seconds()))))
	} else if errors.Is(err, api.ErrIncomplete) {
		f.status = http.StatusUnprocessableEntity
	}
	return f
}

func (f *failure) withStatus(status int) *failure {
	f.status = status
	return f
}

func (f *failure) write(w http.ResponseWriter) {
	maps.Copy(w.Header(), f.headers)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(f.status)
	_ = json.NewEncoder(w).Encode(f) // The client has gone.
}

// fail returns the reply to a handler's error, and logs one that is not the client's.
func (s *Server) fail(operation string, err error) *failure {
	if errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, fault.ErrTryAgain) {
		err = fault.TryAgainf("%w; try again, or ask for less", err)
	}
	f := failureOf(err)
	if f.status >= http.StatusInternalServerError && !errors.Is(err, context.Canceled) {
		s.config.Logger.Error("a request failed", "operation", operation, "error", err)
	}
	return f
}

// huma's own refusals take our shape only through this variable.
func init() {
	huma.NewError = func(status int, message string, causes ...error) huma.StatusError {
		var details []string
		for _, cause := range causes {
			if d, ok := errors.AsType[*huma.ErrorDetail](cause); ok {
				details = append(details, fmt.Sprintf("%s: %s", strings.Replace(d.Location, "query.", "?", 1), d.Message))
			}
		}
		if status >= http.StatusInternalServerError {
			return failureOf(errors.New(message))
		}
		return failureOf(fault.Invalidf("%s; /openapi.json describes the parameters", cmp.Or(strings.Join(details, "; "), message)))
	}
}

// unrouted turns the mux's plain 404 or 405 into our shape.
func unrouted(fallback http.Handler, r *http.Request) *failure {
	headers := headerRecorder{}
	fallback.ServeHTTP(headers, r)
	allowed := headers.Header().Get("Allow")
	if allowed == "" {
		return failureOf(fault.Newf(fault.ErrNotFound, "there is no route %.200q; GET /routes lists the routes", r.URL.Path))
	}
	f := failureOf(fault.Invalidf("%.200q does not take %.20s; use %s", r.URL.Path, r.Method, allowed))
	f.headers.Set("Allow", allowed)
	return f.withStatus(http.StatusMethodNotAllowed)
}

// headerRecorder is a ResponseWriter that keeps only the headers.
type headerRecorder http.Header

func (h headerRecorder) Header() http.Header       { return http.Header(h) }
func (headerRecorder) Write(p []byte) (int, error) { return len(p), nil }
func (headerRecorder) WriteHeader(int)             {}
