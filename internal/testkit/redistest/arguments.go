package redistest

import (
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// maxArguments is the most that some managed services take in one command.
const maxArguments = 3999

// limitArguments fails the test at its cleanup if client has sent a command with more
// than maxArguments. The clients that this package makes have it already. What a test or
// a benchmark sends itself, in the role of another program, may be of any size.
func limitArguments(t TB, client redis.UniversalClient) {
	var offender atomic.Pointer[string]
	limit := Observer(func(commands ...redis.Cmder) {
		for _, command := range commands {
			if words := command.Args(); len(words) > maxArguments && sentByProduct() {
				offender.Store(new(fmt.Sprintf("a command had %d arguments (%.200s)", len(words), command)))
			}
		}
	})
	client.AddHook(limit)
	if cluster, ok := client.(*redis.ClusterClient); ok {
		// Commands for one node go past the cluster's own hooks.
		cluster.OnNewNode(func(node *redis.Client) { node.AddHook(limit) })
	}
	t.Cleanup(func() {
		if offence := offender.Load(); offence != nil {
			t.Fatalf("redistest: %s, and the limit is %d", *offence, maxArguments)
		}
	})
}

// sentByProduct goes by the nearest caller that is neither go-redis nor this package.
func sentByProduct() bool {
	callers := make([]uintptr, 64)
	frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if strings.HasPrefix(frame.Function, "main.") || strings.HasSuffix(frame.File, "_test.go") {
			return false
		} else if strings.Contains(frame.Function, "/redoubt/") && !strings.Contains(frame.Function, "/redistest.") {
			return true
		}
	}
	return false
}
