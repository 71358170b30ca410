// Package localredis runs the private Redis server that is used when no other
// is named. Any number of processes share it through a data folder: the first
// to arrive starts it, and the last to leave stops it.
//
// They agree through file locks, which the kernel frees however their holder
// ends, so nothing is ever stale:
//
//	turn.lock    held by the one process that is arriving or leaving
//	users.lock   shared by every lease
//	sync.lock    shared by the leases that need every write synced
//	full.lock    shared by the leases that find the disk full
//	server.lock  held by the server process itself
package localredis

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/adrg/xdg"
	"github.com/gofrs/flock"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// pollInterval is short because every one-shot command waits out a start and a stop.
const pollInterval = time.Millisecond

// DefaultDir returns the data folder within the user's own, without creating it.
func DefaultDir() string { return filepath.Join(xdg.DataHome, "redoubt") }

// Options are what a lease needs of the server.
type Options struct {
	// SyncEveryWrite keeps the server at "appendfsync always" for as long as the
	// lease is held. Otherwise it syncs once a second, and when it stops.
	SyncEveryWrite bool
	// Revived, if set, has a server that dies started again, and hears how each try ends.
	// It also has the lease follow the disk as it fills and empties.
	Revived func(error)
}

// Lease keeps the private server running until Release.
type Lease struct {
	server               *server
	turn                 *flock.Flock
	users, syncers, full *flock.Flock
	release              func() error

	overflow overflow
	// unsettled is set until the server is on the terms that the leases ask for.
	unsettled bool
}

// Acquire starts or joins the server whose files are under dataDir, which is
// created if need be, and returns once it has loaded its data. ctx bounds only
// that wait.
func Acquire(ctx context.Context, dataDir string, opts Options) (*Lease, error) {
	dir, err := makePrivateDir(filepath.Join(dataDir, "redis"))
	if fault.IsDiskFull(err) {
		return nil, fault.DiskFull(dataDir, err)
	} else if err != nil {
		return nil, fault.Invalidf("the data folder is unusable (%w); choose another with --data", err)
	}
	l := &Lease{
		turn:    flock.New(filepath.Join(dir, "turn.lock")),
		users:   flock.New(filepath.Join(dir, "users.lock")),
		syncers: flock.New(filepath.Join(dir, "sync.lock")),
		full:    flock.New(filepath.Join(dir, "full.lock")),
	}
	stopReviving := func() {}
	l.release = sync.OnceValue(func() error {
		stopReviving()
		// Without the turn the server stays up, for the next process to stop.
		return errors.Join(l.turn.Lock(), l.leave(), l.turn.Unlock())
	})

	if _, err := l.turn.TryLockContext(ctx, pollInterval); err != nil {
		return nil, fmt.Errorf("wait for another process to start or stop the server in %s: %w", dir, err)
	}
	defer l.turn.Close()
	if l.server, err = newServer(dir); err != nil {
		return nil, err
	}
	if err := l.arrive(ctx, opts); err != nil {
		return nil, errors.Join(err, l.leave())
	}
	if opts.Revived != nil {
		stopReviving = l.keepAlive(opts)
	}
	return l, nil
}

// Socket returns the path of the server's Unix socket, valid until Release.
func (l *Lease) Socket() string { return l.server.socket.path }

// URL returns the socket's address in the form that --redis takes.
func (l *Lease) URL() string { return (&url.URL{Scheme: "unix", Path: l.Socket()}).String() }

// Release gives up the lease. If it was the last, Release stops the server and
// returns once all its data is on disk; if that cannot be, it leaves the server up
// and fails. Later calls repeat the first's result.
func (l *Lease) Release() error { return l.release() }

func (l *Lease) arrive(ctx context.Context, opts Options) error {
	if err := l.users.RLock(); err != nil {
		return err
	}
	if opts.SyncEveryWrite {
		if err := l.syncers.RLock(); err != nil {
			return err
		}
	}
	l.unsettled = true
	setFull := l.full.Unlock
	if l.diskIsFull() {
		setFull = l.full.RLock
	}
	if err := setFull(); err != nil {
		return err
	}
	wanted, err := l.terms()
	if err != nil {
		return err
	}
	if err := l.server.ensureServing(ctx, wanted); err != nil {
		return err
	}
	l.server.keepReserve()
	settled, err := l.server.setTerms(ctx, wanted)
	l.unsettled = !settled
	return err
}

func (l *Lease) leave() error {
	defer l.server.close()
	hadTerms := l.syncers.RLocked() || l.full.RLocked()
	if err := errors.Join(l.syncers.Unlock(), l.full.Unlock(), l.users.Unlock()); err != nil || !l.turn.Locked() {
		return err
	}
	othersRemain, err := isHeld(l.users.Path())
	switch {
	case err != nil:
		return err
	case !othersRemain:
		return l.server.stop()
	case hadTerms && l.server.listening():
		wanted, err := l.terms()
		if err == nil {
			_, err = l.server.setTerms(context.Background(), wanted)
		}
		return err
	default:
		return nil
	}
}

// terms returns those that satisfy every lease.
func (l *Lease) terms() (terms, error) {
	sync, syncErr := isHeld(l.syncers.Path())
	full, fullErr := isHeld(l.full.Path())
	return terms{syncEveryWrite: sync, refuseWrites: full}, errors.Join(syncErr, fullErr)
}

// isHeld reports whether anyone, this process included, holds the lock at path.
// The caller must have the turn, or two probes could see each other.
func isHeld(path string) (bool, error) {
	probe := flock.New(path)
	free, err := probe.TryLock()
	return !free, errors.Join(err, probe.Unlock())
}

// makePrivateDir returns the absolute path of a folder that only its owner can
// enter. That is all that guards the server, which has no password.
func makePrivateDir(dir string) (string, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	if err := os.Chmod(dir, 0o700); err != nil {
		return "", err
	}
	return filepath.Abs(dir)
}
