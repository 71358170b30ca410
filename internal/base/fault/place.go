package fault

import "errors"

// These two say where in a request the fault is, so that a form can mark it. They leave the message as it is.

type inParameter struct {
	error
	name string
}

func (e inParameter) Unwrap() error { return e.error }

// In ties an error, unless that is nil, to a parameter that its message does not call by its flag.
func In(parameter string, err error) error {
	if err == nil {
		return nil
	}
	return inParameter{err, parameter}
}

// ParameterOf returns what [In] was given, or "".
func ParameterOf(err error) string {
	found, _ := errors.AsType[inParameter](err)
	return found.name
}

type atPosition struct {
	error
	position int
}

func (e atPosition) Unwrap() error { return e.error }

// At ties an error to a place in an expression, counted in characters from 0.
func At(position int, err error) error { return atPosition{err, position} }

// PositionOf returns what [At] was given, or nil.
func PositionOf(err error) *int {
	if found, ok := errors.AsType[atPosition](err); ok {
		return &found.position
	}
	return nil
}
