package doctor

import (
	"slices"
	"strings"
)

const defaultUser = "default"

const setPassword = "Give each application an ACL user, and then run ACL SETUSER default off. Replicas and Sentinels need their logins first."

var (
	openToNetwork = problem{"Anyone who can reach the port can use the server without a password", setPassword}
	openToMachine = problem{"Any program on the machine can use the server without a password", setPassword}
	openToGuests  = problem{"The default user needs no password, though its rights are limited", "Run ACL SETUSER default off."}
	userOpen      = problem{"Anyone who knows a user's name can log in as that user", "Run ACL SETUSER NAME >PASSWORD, then ACL SAVE or CONFIG REWRITE."}
	loneAdmin     = problem{"One user can erase the data, and is taken for the administrator", "See that no application logs in as that user."}
	commandsOpen  = problem{
		"One mistaken command can erase the data or stall the server",
		"Run ACL SETUSER NAME -flushall -flushdb -keys for each such user, then ACL SAVE or CONFIG REWRITE. Keep a separate user for administration.",
	}
)

// needsCertificate reports whether TLS does a password's job.
func (n *node) needsCertificate() bool {
	return n.config.text("port") == "0" && n.config.number("tls-port") != 0 && n.config.text("tls-auth-clients") == "yes"
}

// isOnNetwork reports whether other machines are known to be let in.
func (n *node) isOnNetwork() bool {
	if n.config.lacks("port", "bind", "protected-mode") != nil {
		return machineOf(n.addr) != thisMachine
	}
	listens := n.config.number("port") != 0 || n.config.number("tls-port") != 0
	beyondLoopback := slices.ContainsFunc(strings.Fields(n.config.text("bind")), func(host string) bool { return !isLoopback(strings.TrimPrefix(host, "-")) })
	return listens && beyondLoopback && n.config.text("protected-mode") == "no"
}

func checkPassword(v *verdict, f *facts) {
	for _, n := range f.nodes() {
		const answered = "it answered a client that had not logged in"
		switch {
		case !v.knows(n, n.stranger.gap), n.stranger.value == turnedAway, n.isPrivate(), n.needsCertificate():
		case n.stranger.value == restricted:
			v.add(Note, openToGuests, n, "a client that had not logged in got NOPERM, not NOAUTH")
		case n.isOnNetwork() && n.config.has("bind"):
			v.add(Critical, openToNetwork, n, "%s; %s", answered, n.config.quote("bind", "protected-mode"))
		case n.isOnNetwork():
			v.add(Critical, openToNetwork, n, answered)
		default:
			v.add(Warning, openToMachine, n, answered)
			v.knows(n, n.config.gap) // It may listen on the network too.
		}
	}
}

func checkUserPasswords(v *verdict, f *facts) {
	for _, n := range f.servers {
		if n.needsCertificate() || !v.knows(n, n.users.gap) {
			continue
		}
		for _, u := range n.users.value {
			if !u.hasPassword && u.name != defaultUser { // That one is checkPassword's.
				v.add(warningUnlessPrivate(n), userOpen, n, "user %q has nopass", u.name)
			}
		}
	}
}

// hasLoneAdmin reports whether one named user has the dangerous commands, and
// applications have another to write as.
func (n *node) hasLoneAdmin() bool {
	open := n.openCommands.value
	return len(open) == 1 && open[defaultUser] == nil &&
		slices.ContainsFunc(n.users.value, func(u user) bool { return u.mayWrite && open[u.name] == nil })
}

func checkOpenCommands(v *verdict, f *facts) {
	for _, n := range f.servers {
		severity, p := warningUnlessPrivate(n), commandsOpen
		if v.knows(n, n.openCommands.gap) && n.hasLoneAdmin() {
			severity, p = Note, loneAdmin
		}
		for _, u := range n.users.value {
			if commands := n.openCommands.value[u.name]; commands != nil {
				v.add(severity, p, n, "user %q may run %s", u.name, strings.Join(commands, ", "))
			}
		}
	}
}
