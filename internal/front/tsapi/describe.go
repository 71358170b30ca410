package tsapi

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/front/auth"
	"github.com/redoubt/redoubt/internal/front/resp"
	"github.com/redoubt/redoubt/internal/series/keyspace"
)

// Clients choose what to send by these versions, so they are those whose replies the server gives.
const (
	redisVersion  = "8.8.0"
	moduleVersion = 80800
)

// serverCommands are those by which the server describes itself.
func serverCommands() []command {
	return []command{
		{name: "info", arity: -1, run: serverInfo},
		{name: "module", arity: -2, run: listModules},
		{name: "command", arity: -1, run: describeCommands},
	}
}

func serverInfo(r *request) error {
	s := r.client.server
	sections := [][2]string{
		{"Server", fmt.Sprintf("redis_version:%s\r\nredis_mode:standalone\r\nserver_name:redoubt\r\nuptime_in_seconds:%d\r\n",
			redisVersion, time.Since(s.began)/time.Second)},
		{"Persistence", "loading:0\r\n"},
		{"Replication", "role:master\r\nconnected_slaves:0\r\n"},
		{"Modules", fmt.Sprintf("module:name=timeseries,ver=%d,api=1,filters=0,usedby=[],using=[],options=[]\r\n", moduleVersion)},
		{"Cluster", "cluster_enabled:0\r\n"},
	}
	if r.client.outOfReach == nil {
		sections = append(sections, [2]string{"Clients", fmt.Sprintf("connected_clients:%d\r\nmaxclients:%d\r\n", s.connected(), s.maxClients())})
	}
	names := r.args[1:]
	wanted := func(section string) bool {
		return len(names) == 0 || slices.ContainsFunc([]string{section, "all", "default", "everything"}, func(word string) bool { return keyword(names, word) >= 0 })
	}
	if wanted("Keyspace") && r.client.allow(auth.Read) == nil {
		line, err := describeKeyspace(r)
		if err != nil {
			return err
		}
		sections = append(sections, [2]string{"Keyspace", line})
	}
	var texts []string
	for _, section := range sections {
		if wanted(section[0]) {
			texts = append(texts, "# "+section[0]+"\r\n"+section[1])
		}
	}
	r.out.Verbatim(strings.Join(texts, "\r\n"))
	return nil
}

func describeKeyspace(r *request) (line string, _ error) {
	keys, err := r.client.server.keyspace()
	if err != nil {
		return "", err
	}
	var count, expiring int
	ctx, cancel := r.client.untilDue(r.client.ctx)
	defer cancel()
	err = keys.Read(ctx, func(view *keyspace.View) (err error) {
		count, expiring, err = view.Count()
		return err
	})
	if count == 0 {
		return "", err
	}
	return fmt.Sprintf("db0:keys=%d,expires=%d,avg_ttl=0\r\n", count, expiring), err
}

func listModules(r *request) error {
	if !isWord(r.args[1], "LIST") {
		return unknownSubcommand(r.args)
	}
	if len(r.args) != 2 {
		return subcommandArity(r.args)
	}
	writeModules(r.out)
	return nil
}

func writeModules(out *resp.Writer) {
	out.Array(1)
	out.Map(4)
	writeFields(out, "name", "timeseries", "ver")
	out.Int(moduleVersion)
	writeFields(out, "path", "", "args")
	out.Array(0)
}

func describeCommands(r *request) error {
	s, out := r.client.server, r.out
	all := slices.Sorted(maps.Keys(s.commands))
	subcommand, names := "info", r.args[min(2, len(r.args)):]
	if len(r.args) > 1 {
		subcommand = strings.ToLower(r.args[1])
	}
	switch subcommand {
	case "count", "list":
		if len(names) > 0 {
			return subcommandArity(r.args)
		}
		if subcommand == "count" {
			out.Int(int64(len(all)))
		} else {
			writeStrings(out, all)
		}
	case "info":
		if len(names) == 0 {
			names = all
		}
		out.Array(len(names))
		for _, name := range names {
			if found := s.lookup(name); found != nil {
				found.describe(out)
			} else {
				out.Null()
			}
		}
	case "docs":
		out.Map(0)
	case "getkeys":
		return writeKeysOf(r, names)
	default:
		return unknownSubcommand(r.args)
	}
	return nil
}

func writeStrings(out *resp.Writer, texts []string) {
	out.Array(len(texts))
	writeFields(out, texts...)
}

func (c *command) describe(out *resp.Writer) {
	flag, category := "fast", "@connection"
	switch c.access {
	case auth.Read:
		flag, category = "readonly", "@read"
	case auth.Write, auth.Admin:
		flag, category = "write", "@write"
	}
	out.Array(10)
	out.Bulk(c.name)
	out.Int(int64(c.arity))
	out.Set(1)
	out.Simple(flag)
	for _, position := range []int{c.keys.first, c.keys.last, c.keys.step} {
		out.Int(int64(position))
	}
	out.Set(1)
	out.Simple(category)
	for range 3 {
		out.Set(0) // It has no tips, key specifications or subcommands.
	}
}

func writeKeysOf(r *request, args []string) error {
	if len(args) == 0 {
		return subcommandArity(r.args)
	}
	found := r.client.server.lookup(args[0])
	switch {
	case found == nil:
		return refusal("ERR Invalid command specified")
	case found.keys.first == 0:
		return refusal("ERR The command has no key arguments")
	case !found.takes(args):
		return refusal("ERR Invalid number of arguments specified for command")
	}
	last := found.keys.last
	if last < 0 {
		last += len(args)
	}
	var keys []string
	for i := found.keys.first; i <= min(last, len(args)-1); i += found.keys.step {
		keys = append(keys, args[i])
	}
	writeStrings(r.out, keys)
	return nil
}
