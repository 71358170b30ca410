package promapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/prometheus/promql"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// Prometheus's types of error.
const (
	kindBadData     = "bad_data"
	kindExecution   = "execution"
	kindTimeout     = "timeout"
	kindCanceled    = "canceled"
	kindUnavailable = "unavailable"
	kindNotFound    = "not_found"
	kindInternal    = "internal"
)

const statusClientClosed = 499

// failure is an error as the client gets it.
type failure struct {
	status        int
	kind, message string
}

func (f *failure) Error() string { return f.message }

func badParameter(name string, cause error) error {
	return &failure{http.StatusBadRequest, kindBadData, fmt.Sprintf("invalid parameter %q: %.1000s", name, cause)}
}

// interrupted puts the end of ctx in the place of whatever error that caused.
func interrupted(ctx context.Context, timeout time.Duration, err error) error {
	deadline, _ := ctx.Deadline()
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return &failure{statusClientClosed, kindCanceled, "query was canceled"}
	case !time.Now().Before(deadline): // A socket can notice before ctx does.
		return &failure{http.StatusServiceUnavailable, kindTimeout, fmt.Sprintf("query timed out after %v; select fewer series or shorten the range", timeout)}
	}
	return err
}

func classify(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	f := &failure{http.StatusUnprocessableEntity, kindExecution, err.Error()}
	switch {
	case errors.Is(err, fault.ErrForbidden):
		f.status, f.kind = http.StatusForbidden, kindBadData
	case errors.Is(err, fault.ErrNotFound):
		f.status, f.kind = http.StatusNotFound, kindNotFound
	case errors.Is(err, fault.ErrTryAgain):
		f.status, f.kind = http.StatusServiceUnavailable, kindUnavailable
	case errors.Is(err, fault.ErrDamaged), errors.As(err, new(promql.ErrStorage)):
		f.status, f.kind = http.StatusInternalServerError, kindInternal
	}
	return f
}

// Refuse writes an error in Prometheus's shape.
func (*Handler) Refuse(w http.ResponseWriter, _ *http.Request, status int, message string) {
	f := failure{status, kindBadData, message}
	switch {
	case status == http.StatusNotFound:
		f.kind = kindNotFound
	case status == http.StatusServiceUnavailable, status == http.StatusTooManyRequests:
		f.kind = kindUnavailable
	case status >= http.StatusInternalServerError:
		f.kind = kindInternal
	}
	f.write(w)
}

func (f *failure) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	if f.kind == kindUnavailable && w.Header().Get("Retry-After") == "" {
		w.Header().Set("Retry-After", "1")
	}
	w.WriteHeader(f.status)
	_ = json.NewEncoder(w).Encode(struct { // It fails only if the client has gone.
		Status string `json:"status"`
		Kind   string `json:"errorType"`
		Error  string `json:"error"`
	}{"error", f.kind, f.message})
}
