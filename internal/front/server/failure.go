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

func failureOf(err error) *failure {
	f := &failure{ReportOf(err), fault.Classify(err).HTTPStatus, http.Header{}}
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
	f.Problem.respell(s.spellings[operation])
	if f.status >= http.StatusInternalServerError && !errors.Is(err, context.Canceled) {
		s.config.Logger.Error("a request failed", "operation", operation, "error", err)
	}
	return f
}

// huma's own refusals take our shape only through this variable.
func init() {
	huma.NewError = func(status int, message string, causes ...error) huma.StatusError {
		var details []string
		var parameter string
		for _, cause := range causes {
			if d, ok := errors.AsType[*huma.ErrorDetail](cause); ok {
				details = append(details, fmt.Sprintf("%s: %s", strings.Replace(d.Location, "query.", "?", 1), d.Message))
				if name, inQuery := strings.CutPrefix(d.Location, "query."); inQuery {
					parameter = cmp.Or(parameter, name)
				}
			}
		}
		if status >= http.StatusInternalServerError {
			return failureOf(errors.New(message))
		}
		return failureOf(fault.In(parameter, fault.Invalidf("%s; /openapi.json describes the parameters", cmp.Or(strings.Join(details, "; "), message))))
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
