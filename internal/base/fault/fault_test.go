package fault

import (
	"errors"
	"fmt"
	"io"
	"testing"
)

func TestClassify(t *testing.T) {
	for _, c := range []struct {
		err  error
		want Class
	}{
		{Invalidf("x"), Class{"bad_input", 2, 400}},
		{Newf(ErrNotFound, "x"), Class{"not_found", 2, 404}},
		{Newf(ErrConflict, "x"), Class{"conflict", 2, 409}},
		{Newf(ErrTooLarge, "x"), Class{"too_large", 2, 413}},
		{TryAgainf("x"), Class{"try_again", 3, 503}},
		{Newf(ErrOutcomeUnknown, "x"), Class{"outcome_unknown", 3, 503}},
		{Damagedf("x"), Class{"damaged", 4, 500}},
		{errors.Join(Invalidf("x"), Damagedf("y"), TryAgainf("z")), Class{"damaged", 4, 500}},
		{io.EOF, Class{"internal", 1, 500}},
	} {
		if got := Classify(fmt.Errorf("wrapped: %w", c.err)); got != c.want {
			t.Errorf("got %v, want %v", got, c.want)
		}
	}
}

func TestAnErrorKeepsItsKindAndCauseButSaysOnlyItsMessage(t *testing.T) {
	err := Newf(ErrOutcomeUnknown, "lost the reply: %w", io.EOF)
	if err.Error() != "lost the reply: EOF" {
		t.Errorf("says %q", err)
	}
	for target, want := range map[error]bool{ErrOutcomeUnknown: true, ErrTryAgain: true, io.EOF: true, ErrInvalid: false} {
		if errors.Is(err, target) != want {
			t.Errorf("matches %v: %t", target, !want)
		}
	}
}
