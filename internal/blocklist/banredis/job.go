package banredis

import (
	"context"
	"errors"
	"time"

	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/wait"
)

// leaseTerm is how long a list's imports and upkeep wait after a process dies in one.
const leaseTerm = 5 * time.Second

// jobStep presents the lease's token and replaces it. A token that changes with
// every step keeps a Job from building on steps that a failover took back.
type jobStep struct {
	From string `json:"from"`
	To   string `json:"to"`
	Term int64  `json:"term"`
}

// Job is the holder of a list's lease. Single changes never wait for it.
type Job struct {
	*List
	// Renew keeps the lease through work that commits nothing.
	peer.Lease
	marker Marker
	token  string
}

// TryJob runs work under the lease, or fails with ErrBusy.
func (l *List) TryJob(ctx context.Context, work func(*Job) error) error {
	j, err := l.begin(ctx)
	if err != nil {
		return err
	}
	defer j.end(ctx)
	return work(j)
}

// RunJob is TryJob that waits for the lease.
func (l *List) RunJob(ctx context.Context, work func(*Job) error) error {
	for {
		began := false
		err := l.TryJob(ctx, func(j *Job) error { began = true; return work(j) })
		if began || !errors.Is(err, ErrBusy) {
			return err
		}
		if !wait.For(ctx, 20*time.Millisecond) {
			return redisx.Interrupted(ctx)
		}
	}
}

func (l *List) begin(ctx context.Context) (j *Job, err error) {
	j = &Job{List: l}
	j.Lease = peer.Lease{Term: leaseTerm, Extend: j.extend}
	return j, l.untilFresh(ctx, func(bool) (err error) {
		j.marker, err = l.Marker(ctx)
		if err == nil {
			err = j.extend(ctx)
		}
		return err
	})
}

func (j *Job) end(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	c := j.newStep()
	c.Job = &jobStep{From: j.token, To: redisx.NewToken()}
	_, _ = c.run(ctx) // The lease runs out by itself.
}

func (j *Job) newStep() *commit { return j.newCommit(j.marker) }

func (j *Job) step(ctx context.Context, c *commit) (committed, error) {
	c.Job = &jobStep{j.token, redisx.NewToken(), leaseTerm.Milliseconds()}
	done, err := c.run(ctx)
	if err == nil {
		j.token = c.Job.To
		j.Extended()
	}
	return done, err
}

func (j *Job) extend(ctx context.Context) error {
	_, err := j.step(ctx, j.newStep())
	return err
}

// Confirm returns once all that the Job has read is at the client's Ack level.
func (j *Job) Confirm(ctx context.Context) error {
	c := j.newStep()
	c.acked = true
	_, err := j.step(ctx, c)
	return err
}

// look reads the marker, which must be of the epoch in which the Job began.
func (j *Job) look(ctx context.Context) error {
	m, err := j.Marker(ctx)
	if err == nil && m.Epoch != j.marker.Epoch {
		return ErrBusy
	} else if err == nil {
		j.marker = m
	}
	return err
}
