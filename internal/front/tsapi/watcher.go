package tsapi

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
)

const (
	// slowTime is how long work goes unwatched, so that nearly all of it costs only a timer.
	slowTime = 20 * time.Millisecond
	// abandonTime is how long work goes on for a client that has hung up. Some do so as soon
	// as they have sent their commands. One that has timed out will resend them.
	abandonTime = 2 * time.Second
	// maxBacklog is how much a client may send while it leaves replies unread.
	maxBacklog = 32 << 20
	// busyBacklog is how much is read while commands run. Beyond it, TCP holds the client back.
	busyBacklog = 64 << 10
)

// A watcher reads from a connection whose goroutine is long at other work. So it finds that
// the client has gone. And a client that sends all of a pipeline before it reads any reply
// does not wait for a server that is waiting for it.
type watcher struct {
	timer   *time.Timer
	backlog int
	// unblock is set while a command waits for a key to change.
	unblock func()
	// stop passes the reader back: the connection sends, and the watcher then answers.
	stop chan struct{}
	// end is what watch returns.
	end func()
}

// watch lends the reader to the watcher until end is called. The watcher reads no more than backlog.
func (c *connection) watch(backlog int) (end func()) {
	if c.account == nil {
		return func() {}
	}
	w := &c.watcher
	w.backlog = backlog
	if w.timer != nil {
		w.timer.Reset(slowTime)
		return w.end
	}
	w.stop = make(chan struct{})
	w.end = func() {
		if !w.timer.Stop() {
			w.stop <- struct{}{}
			<-w.stop
		}
	}
	w.timer = time.AfterFunc(slowTime, c.keepWatch)
	return w.end
}

// watchBlocked is watch for a command that may wait for ever. It calls unblock if it can read no more,
// since it would then never find that the client has gone.
func (c *connection) watchBlocked(unblock func()) (end func()) {
	c.watcher.unblock = unblock
	endWatch := c.watch(maxBacklog)
	return func() {
		endWatch()
		c.watcher.unblock = nil
	}
}

func (c *connection) keepWatch() {
	w := &c.watcher
	defer func() { w.stop <- struct{}{} }()
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	abandon, ended := time.After(abandonTime), make(chan error)
	_ = c.raw.SetReadDeadline(time.Time{})
	go func() { ended <- c.readAhead(ctx, w.backlog) }()

	select {
	case <-w.stop:
		cancel()
		c.interrupt()
		<-ended
		return
	case err := <-ended:
		switch blocked := w.unblock != nil; {
		case blocked && hungUp(err):
			c.cancel()
		case blocked:
			w.unblock()
		}
		if !hungUp(err) {
			abandon = nil
		}
	}
	select {
	case <-w.stop:
	case <-abandon:
		c.cancel()
		<-w.stop
	}
}

func (c *connection) readAhead(ctx context.Context, backlog int) (err error) {
	for err == nil && c.in.Pending() < backlog {
		err = c.in.Fill(ctx, c.socket)
	}
	return err
}

// hungUp tells the end of the socket from an interruption or a lack of memory.
func hungUp(err error) bool {
	ours := errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, fault.ErrTryAgain) || errors.Is(err, fault.ErrTooLarge)
	return err != nil && !ours
}
