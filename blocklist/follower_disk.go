package blocklist

import (
	"errors"
	"time"

	"github.com/redoubt/redoubt/internal/bancopy"
	"github.com/redoubt/redoubt/internal/banredis"
	"github.com/redoubt/redoubt/internal/bansql"
)

// A full disk is tried less often, since each try may encode the whole list.
const saveInterval, saveRetryInterval = time.Second, 4 * time.Second

// SavedLists returns the names of the lists that mirrors have kept in a [MirrorOptions.Dir].
// It needs neither Redis nor SQL.
func (db *DB) SavedLists(dir string) ([]string, error) { return bancopy.Names(dir, db.peer.Prefix) }

// restore starts the mirror from the list on disk, if there is one.
func (f *follower) restore() *bancopy.Folder {
	db := f.list.db
	folder := bancopy.Open(f.options.Dir, db.peer.Prefix, f.list.name)
	saved, err := folder.Load()
	var in *instance
	if saved != nil && saved.Record.Identity != 0 {
		var settingsErr error
		if in, settingsErr = db.newInstance(f.list.name, saved.Record, banredis.Marker{}); settingsErr != nil {
			saved, err = nil, settingsErr
		}
	}
	f.reportDisk(err)

	f.mu.Lock()
	defer f.mu.Unlock()
	if saved == nil {
		f.unreadable = errors.Is(err, ErrDamaged)
		return folder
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
	return folder
}

// keepOnDisk saves for the last time once the feed has said all that it will.
func (f *follower) keepOnDisk(folder *bancopy.Folder, feedEnded <-chan struct{}) {
	defer folder.Close()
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
		f.save(folder, last)
	}
}

func (f *follower) save(folder *bancopy.Folder, last bool) {
	f.mu.Lock()
	list, dropped := f.last.Load(), f.dropped
	saved := bancopy.Copy{Progress: bancopy.Progress{Epoch: f.epoch, At: f.at, Revision: f.revision}, Confirmed: f.confirmedAt}
	if list != nil {
		saved.Index, saved.Head = list.Index, list.head
	}
	f.mu.Unlock()

	if list == nil {
		if dropped {
			f.reportDisk(folder.Remove())
		}
		return
	}
	if in := list.in; in != nil {
		saved.Record, saved.Placer = bansql.Record{Identity: in.redis.Identity, Settings: in.redis.Settings}, in.redis.Format.Placer
	}
	if news, err := folder.Save(saved, last); news {
		f.reportDisk(err)
	}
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
