// Package expect has the assertions that the tests of several packages share.
package expect

import (
	"errors"
	"testing"
)

// Equal ends the test unless got is wanted. what names the value in the failure.
func Equal[T comparable](t testing.TB, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Fatalf("%s: got %+v, want %+v", what, got, wanted)
	}
}

// Error ends the test unless err is of a kind. A nil kind asks for no error.
func Error(t testing.TB, err, kind error) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got the error %v, want %v", err, kind)
	}
}
