package blocklist

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/redoubt/redoubt/internal/base/wait"
	"github.com/redoubt/redoubt/internal/blocklist/bandisk"
	"github.com/redoubt/redoubt/internal/blocklist/banindex"
	"github.com/redoubt/redoubt/internal/blocklist/banpage"
	"github.com/redoubt/redoubt/internal/blocklist/banredis"
	"github.com/redoubt/redoubt/internal/blocklist/bansql"
)

// A full disk is tried less often, since each try may encode the whole list.
const saveInterval, saveRetryInterval = time.Second, 4 * time.Second

// folders is where a mirror keeps its list, and its successor's.
type folders struct {
	own, successor *bandisk.Folder
	// hasSuccessor keeps a process from removing a successor that only another has seen.
	hasSuccessor bool
}

// restoreAll starts the mirror from what is on disk, and its successor if it had one.
func (m *Mirror) restoreAll(ctx context.Context) *folders {
	own := bandisk.Open(m.options.Dir, m.list.db.peer.Prefix, m.list.name)
	disk := &folders{own: own, successor: own.Successor()}
	ctx, successor := m.newSuccessor(ctx)
	first, err := disk.own.Load()
	next, successorErr := disk.successor.Load()
	err = cmp.Or(m.restore(cmp.Or(first, standIn(next))), err)
	successorErr = cmp.Or(successor.restore(next), successorErr)
	m.unreadable = m.last.Load() == nil && errors.Is(err, ErrDamaged)
	m.reportDisk(errors.Join(err, successorErr))
	disk.hasSuccessor = successor.last.Load() != nil || successorErr != nil
	if successor.last.Load() == nil {
		successor.stop()
	} else {
		m.startSuccessor(ctx, successor)
	}
	return disk
}

// noListsIdentity is even, and those of lists are odd.
const noListsIdentity = 2

// standIn returns an empty list in place of a first one that cannot be read, if it has a
// successor. No list in Redis has its identity, so the successor lasts until a sync.
func standIn(successor *bandisk.List) *bandisk.List {
	if successor == nil {
		return nil
	}
	return &bandisk.List{
		Index:     banindex.NewBuilder(banpage.Format{}).Index(),
		Record:    bansql.Record{Identity: noListsIdentity, Settings: Settings{}.withDefaults().stored()},
		Confirmed: successor.Confirmed,
	}
}

// restore takes a saved list, if there is one.
func (m *Mirror) restore(saved *bandisk.List) (err error) {
	if saved == nil {
		return nil
	}
	db := m.list.db
	var in *instance
	if saved.Record.Identity != 0 {
		if in, err = db.newInstance(m.list.name, saved.Record, banredis.Marker{}); err != nil {
			return err
		}
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	list := db.newLoadedList(saved.Index, in)
	list.head, list.lost = saved.Head, saved.Lost
	if in != nil && in.sql != nil {
		list.minRevision = saved.Head.Revision
	}
	m.detach()
	m.take(list)
	m.epoch, m.at, m.revision = saved.Epoch, saved.At, saved.Revision
	m.confirmedRevision = max(saved.Revision, saved.Head.Revision)
	// This makes it monotonic, and keeps it out of the future if the clock was set back.
	now := time.Now()
	m.trustAsOf(now.Add(-max(now.Sub(saved.Confirmed), 0)))
	return nil
}

// keepOnDisk saves for the last time once the feed has said all that it will.
func (m *Mirror) keepOnDisk(disk *folders, feedEnded <-chan struct{}) {
	defer disk.own.Close()
	defer disk.successor.Close()
	for last := false; !last; {
		pause := wait.UntilBeat(saveInterval)
		if m.Status().DiskErr != nil {
			pause = saveRetryInterval
		}
		select {
		case <-feedEnded:
			last = true
		case <-m.saveSoon:
		case <-time.After(pause):
		}
		if news, err := m.saveAll(disk, last); news {
			m.reportDisk(err)
		}
	}
}

// saveAll removes a successor's folder only once the list that has ended it is on disk.
func (m *Mirror) saveAll(disk *folders, last bool) (news bool, err error) {
	successor := m.successor.Load()
	news, err = m.save(disk.own, last)
	switch {
	case err != nil:
	case successor != nil:
		disk.hasSuccessor = true
		more, err := successor.save(disk.successor, last)
		return news || more, err
	case disk.hasSuccessor:
		err = disk.successor.Remove()
		disk.hasSuccessor = err != nil
		return news || err != nil, err
	}
	return news, err
}

// save reports whether there was something to write or remove.
func (m *Mirror) save(folder *bandisk.Folder, last bool) (news bool, err error) {
	m.mu.Lock()
	list, dropped := m.last.Load(), m.dropped
	saved := bandisk.List{Progress: bandisk.Progress{Epoch: m.epoch, At: m.at, Revision: m.revision}, Confirmed: m.confirmedAt}
	if list != nil {
		saved.Index, saved.Lost, saved.Head = list.Index, list.lost, list.head
	}
	m.mu.Unlock()

	if list == nil {
		if dropped {
			return true, folder.Remove()
		}
		return false, nil
	}
	if in := list.in; in != nil {
		saved.Record = bansql.Record{Identity: in.redis.Identity, Settings: in.redis.Settings}
	}
	return folder.Save(saved, last)
}

// reportDisk keeps the outcome of the last read or write, and logs when that changes.
func (m *Mirror) reportDisk(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch logger := m.list.db.peer.Logger; {
	case err != nil && m.diskErr == nil:
		logger.Error("a blocklist's mirror cannot read or write its saved list", "list", m.list.name, "error", err)
	case err == nil && m.diskErr != nil:
		logger.Info("a blocklist's mirror has saved its list again", "list", m.list.name)
	}
	m.diskErr = err
}
