package fault

import (
	"errors"
	"fmt"
)

// What reports failure has changed nothing, or says what it changed. These two say it.

// IfUnknown adds to an ErrOutcomeUnknown what may have changed, and returns any other error as it is.
func IfUnknown(err error, format string, args ...any) error {
	if !errors.Is(err, ErrOutcomeUnknown) {
		return err
	}
	return After(err, format, args...)
}

// After adds to an error, unless that is nil, what was changed before it came.
func After(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w (%s)", err, fmt.Sprintf(format, args...))
}

// OutcomeUnknown marks the error of a change that may have been made all the same.
func OutcomeUnknown(err error) error { return Newf(ErrOutcomeUnknown, "outcome unknown: %w", err) }
