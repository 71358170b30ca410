package backup

import (
	"context"
	_ "embed"
	"strconv"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/redisx"
)

var (
	//go:embed lease.lua
	leaseSource string
	// A full Redis needs its backup too.
	leaseScript = redisx.NewScript(redisx.Frees, leaseSource)
)

// leaseTerm is how long a job waits after the process that had it is killed.
const leaseTerm = 10 * time.Second

// lease lets one process at a time do a job.
type lease struct {
	*Service
	job, token string
	// period, if not zero, is how often the job is done.
	period time.Duration
}

func (s *Service) newLease(job string, period time.Duration) lease {
	return lease{s, job, redisx.NewToken(), period}
}

func (l lease) ask(ctx context.Context, verb string, term time.Duration) (granted bool, err error) {
	now := ""
	if l.config.Clock != nil {
		now = strconv.FormatInt(l.config.Clock().UnixMilli(), 10)
	}
	call := &redisx.Call{
		Script: leaseScript, Keys: []string{l.config.Prefix + ":backup:" + l.job},
		Args: []any{verb, l.token, term.Milliseconds(), l.period.Milliseconds(), now},
	}
	err = l.client.RunUnlessRefused(ctx, call)
	return err == nil && call.Reply[0] == "ok", err
}

func (l lease) take(ctx context.Context) (bool, error) { return l.ask(ctx, "take", leaseTerm) }

// during keeps the lease while work runs, and stops the work if it is lost.
func (l lease) during(ctx context.Context, work func(context.Context) error) error {
	lost := fault.TryAgainf("the %s lost its turn: Redis was flushed, failed over or out of reach; try again", l.job)
	holder := peer.Lease{Term: leaseTerm, Extend: func(ctx context.Context) error {
		if granted, err := l.ask(ctx, "renew", leaseTerm); err == nil && !granted {
			return lost
		}
		return nil // After an outage the lease may still be ours, which the next renewal shows.
	}}
	held, stop := holder.KeepAlive(ctx)
	defer stop()
	err := work(held)
	if err != nil && held.Err() != nil && ctx.Err() == nil {
		return lost
	}
	return err
}

// end lets another process take the lease after a rest. If it fails, the term runs out.
func (l lease) end(ctx context.Context, done bool, rest time.Duration) {
	ctx, cancel := toCleanUp(ctx)
	defer cancel()
	_, _ = l.ask(ctx, map[bool]string{true: "done", false: "undone"}[done], rest)
}
