package tsapi

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/front/resp"
)

// maxName bounds what a client may call itself and its library.
const maxName = 1 << 10

// A session is what a client's commands have set on its connection.
type session struct {
	caller
	name, library, libraryVersion string
	// multi is nil outside a transaction.
	multi *transaction
}

func sessionCommands() []command {
	return []command{
		{name: "hello", arity: -1, greeting: true, run: hello},
		{name: "auth", arity: -2, greeting: true, run: authenticate},
		{name: "quit", arity: -1, greeting: true, immediate: true, run: quit},
		{name: "reset", arity: 1, greeting: true, immediate: true, run: resetSession},
		{name: "ping", arity: -1, run: ping},
		{name: "echo", arity: 2, run: echo},
		{name: "select", arity: 2, run: selectDatabase},
		{name: "client", arity: -2, run: clientCommand},
		{name: "multi", arity: 1, immediate: true, run: beginMulti},
		{name: "discard", arity: 1, immediate: true, run: discardMulti},
		// The batch runs it, since it needs the store.
		{name: "exec", arity: 1, immediate: true},
	}
}

func hello(r *request) error {
	c, version := r.client, r.client.protocol()
	if len(r.args) > 1 {
		var ok bool
		version, ok = resp.ParseInt(r.args[1])
		if !ok {
			return refusal("ERR Protocol version is not an integer or out of range")
		}
		if version != 2 && version != 3 {
			return refusal("NOPROTO unsupported protocol version")
		}
	}
	if err := c.takeHelloOptions(r.args[min(2, len(r.args)):]); err != nil {
		return err
	}
	out := r.out
	out.RESP3 = version == 3
	out.Map(7)
	writeFields(out, "server", "redis", "version", redisVersion)
	out.Bulk("proto")
	out.Int(version)
	out.Bulk("id")
	out.Int(c.id)
	writeFields(out, "mode", "standalone", "role", "master", "modules")
	writeModules(out)
	return nil
}

func (c *connection) takeHelloOptions(options []string) error {
	var credentials []string
	name := c.name
	for len(options) > 0 {
		switch {
		case isWord(options[0], "AUTH") && len(options) >= 3:
			credentials, options = options[1:3], options[3:]
		case isWord(options[0], "SETNAME") && len(options) >= 2:
			name, options = options[1], options[2:]
		default:
			return refusal(fmt.Sprintf("ERR Syntax error in HELLO option '%.64s'", options[0]))
		}
	}
	if err := checkName("Client names", name); err != nil {
		return err
	}
	if credentials != nil {
		if err := c.logIn(strings.Clone(credentials[1])); err != nil {
			return err
		}
	}
	if !c.authenticated() {
		return refusal("NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO <proto> AUTH <user> <pass> " +
			"option can be used to authenticate the client and select the RESP protocol version at the same time")
	}
	c.name = strings.Clone(name)
	return nil
}

func (c *connection) protocol() int64 {
	if c.out.RESP3 {
		return 3
	}
	return 2
}

func writeFields(out *resp.Writer, texts ...string) {
	for _, text := range texts {
		out.Bulk(text)
	}
}

// confirm replies OK unless there is an error.
func confirm(r *request, err error) error {
	if err == nil {
		r.out.Simple("OK")
	}
	return err
}

func authenticate(r *request) error {
	if len(r.args) > 3 {
		return errSyntax
	}
	return confirm(r, r.client.logIn(strings.Clone(r.args[len(r.args)-1])))
}

func quit(r *request) error {
	r.client.done = true
	return confirm(r, nil)
}

func resetSession(r *request) error {
	c := r.client
	c.discard()
	c.caller, c.name, c.out.RESP3 = caller{}, "", false
	r.out.Simple("RESET")
	return nil
}

func ping(r *request) error {
	switch len(r.args) {
	case 1:
		r.out.Simple("PONG")
		return nil
	case 2:
		return echo(r)
	}
	return errArity
}

func echo(r *request) error {
	r.out.Bulk(r.args[1])
	return nil
}

func selectDatabase(r *request) error {
	index, ok := resp.ParseInt(r.args[1])
	if !ok {
		return errNotInteger
	}
	if index != 0 {
		return refusal("ERR DB index is out of range")
	}
	return confirm(r, nil)
}

var clientArities = map[string]int{
	"id": 2, "getname": 2, "setname": 3, "setinfo": 4, "info": 2, "list": 2, "no-evict": 3, "no-touch": 3,
}

func clientCommand(r *request) error {
	c, subcommand := r.client, strings.ToLower(r.args[1])
	arity, known := clientArities[subcommand]
	if !known {
		return unknownSubcommand(r.args)
	}
	if len(r.args) != arity {
		return subcommandArity(r.args)
	}
	switch subcommand {
	case "id":
		r.out.Int(c.id)
	case "getname":
		if c.name == "" {
			r.out.Null()
		} else {
			r.out.Bulk(c.name)
		}
	case "setname":
		return confirm(r, setName(&c.name, "Client names", r.args[2]))
	case "setinfo":
		return confirm(r, c.setLibrary(r.args[2], r.args[3]))
	case "info", "list":
		// A token learns nothing of other callers.
		r.out.Verbatim(fmt.Sprintf("id=%d addr=%s laddr=%s name=%s age=%d idle=0 flags=N db=0 sub=0 psub=0 multi=-1 cmd=client|%s user=%s resp=%d lib-name=%s lib-ver=%s\n",
			c.id, c.raw.RemoteAddr(), c.raw.LocalAddr(), c.name, time.Since(c.opened)/time.Second, subcommand,
			cmp.Or(c.token.Name, "default"), c.protocol(), c.library, c.libraryVersion))
	case "no-evict", "no-touch":
		// Neither clients nor keys are evicted here, so both settings always hold.
		if !isWord(r.args[2], "ON") && !isWord(r.args[2], "OFF") {
			return errSyntax
		}
		r.out.Simple("OK")
	}
	return nil
}

func (c *connection) setLibrary(attribute, value string) error {
	switch {
	case isWord(attribute, "LIB-NAME"):
		return setName(&c.library, attribute, value)
	case isWord(attribute, "LIB-VER"):
		return setName(&c.libraryVersion, attribute, value)
	}
	return refusal(fmt.Sprintf("ERR Unrecognized option '%.64s'", attribute))
}

func setName(field *string, what, name string) error {
	err := checkName(what, name)
	if err == nil {
		*field = strings.Clone(name)
	}
	return err
}

func checkName(what, name string) error {
	if len(name) > maxName {
		return refusal(fmt.Sprintf("ERR %s cannot be longer than %d bytes.", what, maxName))
	}
	if strings.ContainsFunc(name, func(c rune) bool { return c < '!' || c > '~' }) {
		return refusal("ERR " + what + " cannot contain spaces, newlines or special characters.")
	}
	return nil
}
