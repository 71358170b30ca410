// Package fault defines the three kinds of error that every store returns, and
// maps them to exit codes and HTTP statuses.
package fault

import (
	"errors"
	"fmt"
	"net/http"
)

// The three kinds. Test for them with errors.Is.
var (
	// ErrInvalid means the request is wrong and would fail again unchanged.
	ErrInvalid = errors.New("bad input")
	// ErrTryAgain means the same request may succeed later.
	ErrTryAgain = errors.New("try again")
	// ErrDamaged means stored data is missing or unreadable.
	ErrDamaged = errors.New("damaged data")
)

// Refinements, each of which also matches its kind.
var (
	ErrNotFound        = fmt.Errorf("%w: not found", ErrInvalid)
	ErrConflict        = fmt.Errorf("%w: conflict", ErrInvalid)
	ErrTooLarge        = fmt.Errorf("%w: too large", ErrInvalid)
	ErrUnauthenticated = fmt.Errorf("%w: unauthenticated", ErrInvalid)
	ErrForbidden       = fmt.Errorf("%w: forbidden", ErrInvalid)
	ErrOutcomeUnknown  = fmt.Errorf("%w: outcome unknown", ErrTryAgain)
)

// marked carries a kind without spelling it in the message.
type marked struct{ kind, cause error }

func (m *marked) Error() string   { return m.cause.Error() }
func (m *marked) Unwrap() []error { return []error{m.kind, m.cause} }

// Newf formats an error, as fmt.Errorf does, that matches kind.
func Newf(kind error, format string, args ...any) error {
	return &marked{kind, fmt.Errorf(format, args...)}
}

// Invalidf formats an error that matches ErrInvalid.
func Invalidf(format string, args ...any) error { return Newf(ErrInvalid, format, args...) }

// TryAgainf formats an error that matches ErrTryAgain.
func TryAgainf(format string, args ...any) error { return Newf(ErrTryAgain, format, args...) }

// Damagedf formats an error that matches ErrDamaged.
func Damagedf(format string, args ...any) error { return Newf(ErrDamaged, format, args...) }

// Class is how the front ends present an error.
type Class struct {
	// Name is the stable word that JSON output carries.
	Name       string
	ExitCode   int
	HTTPStatus int
}

// The first match wins, so the gravest kind and the refinements come first.
var classes = []struct {
	kind error
	Class
}{
	{ErrDamaged, Class{"damaged", 4, http.StatusInternalServerError}},
	{ErrOutcomeUnknown, Class{"outcome_unknown", 3, http.StatusServiceUnavailable}},
	{ErrTryAgain, Class{"try_again", 3, http.StatusServiceUnavailable}},
	{ErrNotFound, Class{"not_found", 2, http.StatusNotFound}},
	{ErrConflict, Class{"conflict", 2, http.StatusConflict}},
	{ErrTooLarge, Class{"too_large", 2, http.StatusRequestEntityTooLarge}},
	{ErrUnauthenticated, Class{"unauthenticated", 2, http.StatusUnauthorized}},
	{ErrForbidden, Class{"forbidden", 2, http.StatusForbidden}},
	{ErrInvalid, Class{"bad_input", 2, http.StatusBadRequest}},
}

// Classify returns the class of a non-nil error.
func Classify(err error) Class {
	for _, c := range classes {
		if errors.Is(err, c.kind) {
			return c.Class
		}
	}
	return Class{"internal", 1, http.StatusInternalServerError}
}
