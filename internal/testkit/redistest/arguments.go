package redistest

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// MaxArguments is the most that some managed services take in one command.
const MaxArguments = 3999

// LimitArguments fails the test at its cleanup if client has sent a command with more
// than MaxArguments. The clients that this package makes have it already. What a test or
// a benchmark sends itself, in the role of another program, may be of any size.
func LimitArguments(t TB, client redis.UniversalClient) {
	limit := new(argumentLimit)
	client.AddHook(limit)
	if cluster, ok := client.(*redis.ClusterClient); ok {
		// Commands for one node go past the cluster's own hooks.
		cluster.OnNewNode(func(node *redis.Client) { node.AddHook(limit) })
	}
	t.Cleanup(func() {
		if offender := limit.offender.Load(); offender != nil {
			t.Fatalf("redistest: %s, and the limit is %d", *offender, MaxArguments)
		}
	})
}

type argumentLimit struct{ offender atomic.Pointer[string] }

func (l *argumentLimit) check(command redis.Cmder) {
	if words := command.Args(); len(words) > MaxArguments && sentByProduct() {
		l.offender.Store(new(fmt.Sprintf("a command had %d arguments (%.200s)", len(words), command)))
	}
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

func (*argumentLimit) DialHook(next redis.DialHook) redis.DialHook { return next }

func (l *argumentLimit) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, command redis.Cmder) error {
		l.check(command)
		return next(ctx, command)
	}
}

func (l *argumentLimit) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, commands []redis.Cmder) error {
		for _, command := range commands {
			l.check(command)
		}
		return next(ctx, commands)
	}
}
