package blocklist

import (
	"context"
	"errors"
	"time"

	"github.com/redoubt/redoubt/internal/blocklist/bancopy"
	"github.com/redoubt/redoubt/internal/blocklist/banredis"
	"github.com/redoubt/redoubt/internal/blocklist/bansql"
)

// A full disk is tried less often, since each try may encode the whole list.
const saveInterval, saveRetryInterval = time.Second, 4 * time.Second

// folders is where a mirror keeps its list, and its successor's.
type folders struct {
	own, successor *bancopy.Folder
	// hasSuccessor keeps a process from removing a successor that only another has seen.
	hasSuccessor bool
}

// restoreAll starts the mirror from what is on disk, and its successor if it had one.
func (f *follower) restoreAll(ctx context.Context) *folders {
	own := bancopy.Open(f.options.Dir, f.list.db.peer.Prefix, f.list.name)
	disk := &folders{own: own, successor: own.Successor()}
	ctx, second := f.newSuccessor(ctx)
	err, successorErr := f.restore(disk.own), second.restore(disk.successor)
	f.reportDisk(errors.Join(err, successorErr))
	disk.hasSuccessor = second.last.Load() != nil || successorErr != nil
	if second.last.Load() == nil {
		second.stop()
	} else {
		f.startSuccessor(ctx, second)
	}
	return disk
}

// restore takes the list in a folder, if there is one.
func (f *follower) restore(folder *bancopy.Folder) error {
	db := f.list.db
	saved, err := folder.Load()
	var in *instance
	if saved != nil && saved.Record.Identity != 0 {
		var settingsErr error
		in, settingsErr = db.newInstance(f.list.name, saved.Record, banredis.Marker{})
		if settingsErr != nil {
			saved, err = nil, settingsErr
		}
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	if saved == nil {
		f.unreadable = errors.Is(err, ErrDamaged)
		return err
	}
	list := newMirrored(saved.Index, in)
	list.head = saved.Head
	if in != nil && in.sql != nil {
		list.floor = saved.Head.Revision
	}
	f.detach()
	f.take(list)
	f.epoch, f.at, f.revision = saved.Epoch, saved.At, saved.Revision
	f.confirmedRevision = max(saved.Revision, saved.Head.Revision)
	// This makes it monotonic, and keeps it out of the future if the clock was set back.
	f.trustAsOf(time.Now().Add(-max(time.Since(saved.Confirmed), 0)))
	return err
}

// keepOnDisk saves for the last time once the feed has said all that it will.
func (f *follower) keepOnDisk(disk *folders, feedEnded <-chan struct{}) {
	defer disk.own.Close()
	defer disk.successor.Close()
	for last := false; !last; {
		pause := saveInterval
		if f.status().DiskErr != nil {
			pause = saveRetryInterval
		}
		select {
		case <-feedEnded:
			last = true
		case <-f.saveSoon:
		case <-time.After(pause):
		}
		if news, err := f.saveAll(disk, last); news {
			f.reportDisk(err)
		}
	}
}

// saveAll removes a successor's copy only once the list that has ended it is on disk.
func (f *follower) saveAll(disk *folders, last bool) (news bool, err error) {
	successor := f.successor.Load()
	news, err = f.save(disk.own, last)
	switch {
	case err != nil:
	case successor != nil:
		disk.hasSuccessor = true
		more, err := successor.follower.save(disk.successor, last)
		return news || more, err
	case disk.hasSuccessor && news:
		err = disk.successor.Remove()
		disk.hasSuccessor = err != nil
	}
	return news, err
}

// save reports whether there was something to write or remove.
func (f *follower) save(folder *bancopy.Folder, last bool) (news bool, err error) {
	f.mu.Lock()
	list, dropped := f.last.Load(), f.dropped
	saved := bancopy.Copy{Progress: bancopy.Progress{Epoch: f.epoch, At: f.at, Revision: f.revision}, Confirmed: f.confirmedAt}
	if list != nil {
		saved.Index, saved.Head = list.Index, list.head
	}
	f.mu.Unlock()

	if list == nil {
		if dropped {
			return true, folder.Remove()
		}
		return false, nil
	}
	if in := list.in; in != nil {
		saved.Record, saved.Hasher = bansql.Record{Identity: in.redis.Identity, Settings: in.redis.Settings}, in.redis.Format.Hasher
	}
	return folder.Save(saved, last)
}

// reportDisk keeps the outcome of the last read or write, and logs when that changes.
func (f *follower) reportDisk(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch logger := f.list.db.peer.Logger; {
	case err != nil && f.diskErr == nil:
		logger.Error("a blocklist's copy on disk has failed", "list", f.list.name, "error", err)
	case err == nil && f.diskErr != nil:
		logger.Info("a blocklist's copy on disk is good again", "list", f.list.name)
	}
	f.diskErr = err
}
