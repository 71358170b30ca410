package cli_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/front/cli"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

// shippedUsers starts servers with deploy/redis/users.acl, in which every password is "secret".
func shippedUsers(t *testing.T, config string) redistest.Profile {
	users := os.Expand(readText(t, "deploy/redis/users.acl"), func(string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte("secret"))) })
	path := filepath.Join(t.TempDir(), "users.acl")
	if err := os.WriteFile(path, []byte(users), 0o600); err != nil {
		t.Fatal(err)
	}
	return redistest.Profile{Config: fmt.Sprintf("aclfile %q\nsave \"\"\nhz 100\n%s", path, config), User: "admin", Password: "secret"}
}

// EACH stands for each layout, structure or authority in turn.
const (
	storeCommands = `series create EACH --layout EACH --rollup 1m:forever --cold-after 1h --max-series 9
series import DIR/points.lp --store EACH
series query m --all --store EACH
series latest --store EACH
series list --store EACH
series count --store EACH
series tail --group g --idle 0s --store EACH
series groups --remove g --store EACH
series sweep EACH
series export --all --store EACH
series migrate --store EACH --to EACH2
series alter EACH --point-budget 1000
series delete m --all --store EACH2
series info EACH
series drop EACH2`
	listCommands = `block add ip 192.0.2.0/24 --for 1h --list EACH
block add ip 198.51.100.1 --list EACH
block allow ip 192.0.2.7 --list EACH
block import DIR/feed.txt --source feed --replace --list EACH
block check ip 192.0.2.7 --list EACH
block remove ip 198.51.100.1 --list EACH
block history ip 198.51.100.1 --list EACH
block hits --list EACH
block list --list EACH
block count --list EACH
block export --list EACH
block verify --list EACH`
	graphCommands = `graph create EACH --authority EACH
graph import DIR/edges.csv --graph EACH
graph follow 3 1 --graph EACH
graph followers 1 --graph EACH
graph mutuals 1 --graph EACH
graph unfollow 3 1 --graph EACH
graph remove 2 --graph EACH
graph verify --graph EACH
graph info EACH --memory`
	lastCommands = `backup
restore --overwrite
series stores
block lists
graph graphs
block drop plain
block drop sql
graph drop redis
graph drop sql
plan series --series 10 --interval 1s --retention 1d --measure --sample 1000
plan blocklist --entries 1M --measure --sample 1000
plan graph --users 1M --follows 20 --measure --sample 1000`
)

func TestCommandsRunUnderTheShippedACL(t *testing.T) {
	t.Parallel()
	server, dir := shippedUsers(t, "").Start(t), t.TempDir()
	for name, text := range map[string]string{
		"points.lp": "# CONTEXT-DATABASE:east\nm value=1 1772323200\nm value=2 1772323260\n", "feed.txt": "203.0.113.9\n", "edges.csv": "follower,followee\n1,2\n2,1\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	environment := map[string]string{"REDOUBT_DATA": dir, "REDOUBT_OBJECTS": filepath.Join(dir, "objects")}
	run := func(commands, each string) {
		for line := range strings.Lines(strings.ReplaceAll(commands, "EACH", each)) {
			var stderr bytes.Buffer
			p := process("redis://redoubt:secret@"+server.Addr, strings.Fields(strings.ReplaceAll(line, "DIR", dir))...)
			p.Stderr, p.Getenv = &stderr, func(name string) string { return environment[name] }
			if code := cli.Run(t.Context(), p); code != 0 {
				t.Errorf("%s exited %d: %s", strings.TrimSpace(line), code, &stderr)
			}
		}
	}
	for _, layout := range []string{"packed", "zset", "hash", "stream", "string"} {
		run(storeCommands, layout)
	}
	for name, flags := range map[string]string{"plain": "--plain-sets", "bitmap": "--structure bitmap", "sql": "--authority sql"} {
		run("block create EACH "+flags+"\n"+listCommands, name)
	}
	run(graphCommands, "redis")
	run(graphCommands, "sql")
	run(lastCommands, "")

	// A command may succeed though something was denied. Only what it can do without may be.
	denials, err := server.Client().Do(t.Context(), "acl", "log", 1000).Slice()
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range denials {
		denied := entry.(map[any]any)["object"].(string)
		if denied != "config|get" && denied != "memory|usage" && !strings.HasPrefix(strings.ToLower(denied), "ts.") {
			t.Errorf("users.acl denied %s", denied)
		}
	}
}

func TestTheShippedReplicaUserMovesSlotsButCannotReshapeACluster(t *testing.T) {
	t.Parallel()
	ctx, profile := t.Context(), shippedUsers(t, "cluster-enabled yes\nmasteruser replica\nmasterauth secret\n")
	admin := profile.Start(t, "--cluster-enabled", "no").Client()
	verdict := func(words ...any) string {
		answer, _ := admin.Do(ctx, append([]any{"acl", "dryrun", "replica", "cluster"}, words...)...).Text() // An unknown command gives none.
		return answer
	}
	for _, words := range [][]any{{"reset"}, {"forget", "id"}, {"setslot", 0, "stable"}, {"flushslots"}, {"failover"}} {
		if verdict(words...) == "OK" {
			t.Errorf("the user may run CLUSTER %v", words)
		}
	}
	if verdict("getslotmigrations") == "" {
		return // Only Valkey 9 and later move slots as this user.
	}

	nodes := profile.StartCluster(t, 3, 0).Nodes
	const key = "rd:{b}"
	from, to := nodes[0].Client(), nodes[1].Client()
	slot := from.ClusterKeySlot(ctx, key).Val()
	if err := from.Set(ctx, key, "kept", 0).Err(); err != nil {
		t.Fatal(err)
	}
	if err := from.Do(ctx, "cluster", "migrateslots", "slotsrange", slot, slot, "node", to.ClusterMyID(ctx).Val()).Err(); err != nil {
		t.Fatal(err)
	}
	redistest.Eventually(t, "the slot to move", func() bool { return to.Get(ctx, key).Val() == "kept" })
}
