package tsapi

import (
	"context"
	"errors"

	"github.com/redoubt/redoubt/internal/front/auth"
	"github.com/redoubt/redoubt/internal/front/resp"
)

// A command is a row of the table.
type command struct {
	// name is in lower case.
	name string
	// arity counts the name too. A negative one is a least number, as in Redis.
	arity  int
	access auth.Access
	keys   keyPositions
	// run writes one reply or returns an error, which then replaces whatever it wrote.
	// It may be called again for the same request, so it has no effect but through the request.
	run func(*request) error
}

// keyPositions says which arguments are keys. A negative last counts from the end.
type keyPositions struct{ first, last, step int }

var oneKey = keyPositions{1, 1, 1}

// A request is one use of a command.
type request struct {
	// ctx has the memory account that reads charge.
	ctx context.Context
	// args has the command's name first. Clone any that is kept beyond the request.
	args []string
	out  *resp.Writer
}

// A refusal is an error whose text, with its code, is sent as it is.
type refusal string

func (r refusal) Error() string { return string(r) }

// errArity is sent with the command's name.
var errArity = errors.New("wrong number of arguments")
