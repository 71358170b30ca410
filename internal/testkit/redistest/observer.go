package redistest

import (
	"context"

	"github.com/redis/go-redis/v9"
)

// Observer is a hook for a client's AddHook. It is called before each round trip, with the
// commands that are about to be sent, on the goroutine that sends them.
type Observer func(commands ...redis.Cmder)

// DialHook implements [redis.Hook].
func (Observer) DialHook(next redis.DialHook) redis.DialHook { return next }

// ProcessHook implements [redis.Hook].
func (see Observer) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, command redis.Cmder) error {
		see(command)
		return next(ctx, command)
	}
}

// ProcessPipelineHook implements [redis.Hook].
func (see Observer) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, commands []redis.Cmder) error {
		see(commands...)
		return next(ctx, commands)
	}
}
