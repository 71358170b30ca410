package tsapi

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/front/auth"
	"github.com/redoubt/redoubt/internal/front/resp"
	"github.com/redoubt/redoubt/internal/series/keyspace"
)

// A command is a row of the table. It is of one of three kinds. One that has a plan becomes
// ops, which join their neighbours' in one transaction. Any other that needs a scope gets a
// view of the keys. The rest concern only the connection or the server.
type command struct {
	// name is in lower case.
	name string
	// arity counts the name too. A negative one is a least number, as in Redis.
	arity  int
	access auth.Access
	keys   keyPositions
	// greeting allows it before AUTH, and immediate keeps it out of MULTI's queue.
	greeting, immediate bool

	// plan adds the command's ops, or adds none and returns an error.
	plan func(p *plan, args []string) error
	// wait says how long the command may wait for its key to change. Zero is for ever.
	wait func(args []string) (d time.Duration, blocks bool)
	// run writes one reply or returns an error, which then replaces whatever it wrote.
	// With a view it may be called again, and must then start afresh.
	run func(*request) error
}

func allCommands() []command {
	return slices.Concat(writeCommands, readCommands, keyCommands, sessionCommands(), serverCommands())
}

func (c *command) takes(args []string) bool {
	return len(args) == c.arity || c.arity < 0 && len(args) >= -c.arity
}

func (c *command) needsView() bool { return c.plan == nil && c.access != auth.Open }

// keyPositions says which arguments are keys. A negative last counts from the end.
type keyPositions struct{ first, last, step int }

var (
	oneKey  = keyPositions{1, 1, 1}
	twoKeys = keyPositions{1, 2, 1}
	allKeys = keyPositions{1, -1, 1}
)

// A request is one use of a command.
type request struct {
	// ctx has the memory account that reads charge.
	ctx context.Context
	// args has the command's name first. Clone any that is kept beyond the request.
	args []string
	out  *resp.Writer

	// ops are those of the command's plan, with their results. now is the time of the plan.
	ops []keyspace.Op
	now int64

	view *keyspace.View
	// mayWait lets run return errNotYet, to be called again when the key has changed.
	mayWait bool
	// inMulti is set within a transaction, which cannot wait.
	inMulti bool
	// sawKey is for run to note, between its calls, that the key has existed.
	sawKey bool

	command *command
	client  *connection
	// err is why the command is not run, if it is not. Its ops are plan.ops[from:to].
	err      error
	from, to int
}

// answer writes the reply to a request, whether its own or an error.
func (r *request) answer() {
	start, err := r.out.Len(), r.err
	if err == nil {
		err = r.command.run(r)
	}
	if err != nil {
		r.out.Truncate(start)
		r.fail(err)
	}
}

// A plan gathers the ops of consecutive commands.
type plan struct {
	ops []keyspace.Op
	// now is the time on Redis's clock, in Unix milliseconds.
	now int64
	// keys holds the ops' keys, so that they share few allocations.
	keys []byte
}

func (p *plan) add(op keyspace.Op, key string) {
	op.Key = p.bytes(key)
	p.ops = append(p.ops, op)
}

func (p *plan) reset() {
	clear(p.ops)
	p.ops, p.keys = p.ops[:0], p.keys[:0]
}

func (p *plan) bytes(key string) []byte {
	if cap(p.keys)-len(p.keys) < len(key) {
		p.keys = make([]byte, 0, max(2*cap(p.keys), len(key), 64))
	}
	p.keys = append(p.keys, key...)
	return p.keys[len(p.keys)-len(key):]
}

// isWord compares an argument with an ASCII word, in any letter case.
func isWord(arg, word string) bool { return len(arg) == len(word) && strings.EqualFold(arg, word) }

// keyword returns where a word first is, or -1.
func keyword(args []string, word string) int {
	return slices.IndexFunc(args, func(arg string) bool { return isWord(arg, word) })
}

// argument returns "" past the last, which no option takes for its value.
func argument(args []string, i int) string {
	if i < len(args) {
		return args[i]
	}
	return ""
}
