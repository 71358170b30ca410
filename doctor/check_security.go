package doctor

import (
	"slices"
	"strings"
)

const setPassword = "Give each application an ACL user, and then run ACL SETUSER default off. Replicas and Sentinels need their logins first."

var (
	openToNetwork = problem{"Anyone who can reach the port can use the server without a password", setPassword}
	openToMachine = problem{"Any program on the machine can use the server without a password", setPassword}
	openToGuests  = problem{"The default user needs no password, though its rights are limited", "Run ACL SETUSER default off."}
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
		}
	}
}

func checkOpenCommands(v *verdict, f *facts) {
	for _, n := range f.servers {
		v.knows(n, n.openCommands.gap)
		var users []string
		commands := map[string][]string{}
		for _, p := range n.openCommands.value {
			if commands[p.user] = append(commands[p.user], p.command); len(commands[p.user]) == 1 {
				users = append(users, p.user)
			}
		}
		for _, user := range users {
			v.add(unlessPrivate(n, Warning), commandsOpen, n, "user %q may run %s", user, strings.Join(commands[user], ", "))
		}
	}
}
