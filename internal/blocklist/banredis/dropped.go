package banredis

import (
	"errors"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// AfterDrop adds to the error of a drop's later step, once, that the list is gone all the same.
func AfterDrop(err error, name string) error {
	if _, said := errors.AsType[droppedError](err); said || err == nil {
		return err
	}
	return droppedError{fault.After(err, "list %s is dropped, but some of its data may remain; drop it again", name)}
}

type droppedError struct{ error }

func (e droppedError) Unwrap() error { return e.error }
