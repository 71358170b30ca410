package server

import (
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// Exchange, embedded in an input, lets the handler read the body itself: as a
// stream, or as JSON whatever its Content-Type and with no digit lost.
type Exchange struct {
	r *http.Request
	w http.ResponseWriter
}

// Resolve implements [huma.Resolver].
func (e *Exchange) Resolve(ctx huma.Context) []error {
	e.r, e.w = humago.Unwrap(ctx)
	return nil
}

// refuseBody is for routes that would do more than was meant if parameters were
// sent as a body, and so ignored.
func (e *Exchange) refuseBody() error {
	if e.r.ContentLength != 0 {
		return fault.Invalidf("this route takes no body; put its parameters in the URL, as curl -X POST -G does")
	}
	return nil
}

// allowAnyTime lifts the deadline for the reply, until restore is called.
func (e *Exchange) allowAnyTime() (restore func()) {
	setDeadline := http.NewResponseController(e.w).SetWriteDeadline
	_ = setDeadline(time.Time{}) // Where deadlines are unsupported there is none to lift.
	return func() { extend(setDeadline) }
}

func brokenBody(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return fault.TryAgainf("the body did not arrive within %s; send it again", requestTimeout)
	}
	return fault.Invalidf("the body broke off (%w); send it again", err)
}

// stream reads and writes an exchange of any length, as long as it keeps moving.
type stream struct {
	Exchange
	started bool
}

// extend grants another requestTimeout. Where deadlines are unsupported there
// are none to extend.
func extend(setDeadline func(time.Time) error) { _ = setDeadline(time.Now().Add(requestTimeout)) }

func (s *stream) Read(p []byte) (int, error) {
	controller := http.NewResponseController(s.w)
	extend(controller.SetReadDeadline)
	n, err := s.r.Body.Read(p)
	if errors.Is(err, io.EOF) {
		_ = controller.SetReadDeadline(time.Time{}) // Its passing would cancel the request.
	} else if err != nil {
		err = brokenBody(err)
	}
	return n, err
}

func (s *stream) Write(p []byte) (int, error) {
	s.started = true
	s.extendWrite()
	return s.w.Write(p)
}

func (s *stream) extendWrite() { extend(http.NewResponseController(s.w).SetWriteDeadline) }
