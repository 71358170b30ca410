package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/redisx"
)

// user is an ACL user who can log in.
type user struct {
	name                  string
	hasPassword, mayWrite bool
}

// dangerousCommands have the arguments that a dry run needs.
var dangerousCommands = map[string][]any{"flushall": {"flushall"}, "flushdb": {"flushdb"}, "keys": {"keys", "*"}}

// writablePattern matches the ACL rules that give keys to write, in a selector too.
var writablePattern = regexp.MustCompile(` \(?(%R?W)?~`)

// gatherUsers returns the users, and by name the dangerous commands that each could
// run. It runs none of them.
func gatherUsers(ctx context.Context, client *redis.Client) (users answer[[]user], open answer[map[string][]string]) {
	lines, err := client.ACLList(ctx).Result()
	users.gap, open.value = gapOf("ACL LIST", err), map[string][]string{}
	for _, line := range lines {
		if words := strings.Fields(line); len(words) > 2 && slices.Contains(words[2:], "on") {
			users.value = append(users.value, user{words[1], !slices.Contains(words[2:], "nopass"), writablePattern.MatchString(line)})
		}
	}
	for _, command := range slices.Sorted(maps.Keys(dangerousCommands)) {
		if has, err := hasCommand(ctx, client, command); err == nil && !has {
			continue
		}
		open.gap = cmp.Or(open.gap, users.gap)
		pipe, verdicts := client.Pipeline(), make([]*redis.StringCmd, len(users.value))
		for i, u := range users.value {
			verdicts[i] = pipe.ACLDryRun(ctx, u.name, dangerousCommands[command]...)
		}
		if _, err := pipe.Exec(ctx); !redisx.FromRedis(err) {
			open.gap = cmp.Or(open.gap, gapOf("ACL DRYRUN", err))
		}
		for i, u := range users.value {
			if verdict, err := verdicts[i].Result(); verdict == "OK" {
				open.value[u.name] = append(open.value[u.name], strings.ToUpper(command))
			} else if !redis.HasErrorPrefix(err, fmt.Sprintf("Command '%s' not found", command)) {
				open.gap = cmp.Or(open.gap, gapOf("ACL DRYRUN", err))
			}
		}
	}
	return users, open
}

func defaultMayWrite(ctx context.Context, client *redis.Client) answer[bool] {
	// Only a pattern for all keys matches this one.
	verdict, err := client.ACLDryRun(ctx, defaultUser, "hset", " any key ", "field", "value").Result()
	return answer[bool]{verdict == "OK", gapOf("ACL DRYRUN", err)}
}
