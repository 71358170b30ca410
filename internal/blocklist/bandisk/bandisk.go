// Package bandisk keeps a mirror's last good list on disk.
//
// A list has a folder of three files, each replaced by a rename. The snapshot is
// written when the list has been loaded anew, the changes when a ban arrives, and
// the confirmation while nothing happens. So a ban costs no more than the changes
// since the load, which a mirror bounds. Its invariants:
//
//  1. A snapshot is whole by itself: it has the changes up to when it was written, and
//     a successor's lost lists.
//  2. A file counts only beside the one whose token it names, so a crash between two
//     renames leaves a state that the mirror really had.
//  3. Only the process that holds the folder's lock writes. Any may read.
package bandisk

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/blocklist/banindex"
)

const (
	snapshotFile     = "snapshot"
	changesFile      = "changes"
	confirmationFile = "confirmed"
	lockFile         = "lock"
	successorFolder  = "successor"

	// confirmEvery is how far the time on disk may lag on a quiet list.
	confirmEvery = 2 * time.Second
)

// folderName ends in a checksum, since some file systems do not tell "Edge" from
// "edge", and a prefix may be "..".
func folderName(name string) string {
	return fmt.Sprintf("%s.%08x", url.QueryEscape(name), wire.Checksum([]byte(name)))
}

// Names returns the lists of a key prefix that are saved in dir.
func Names(dir, prefix string) (names []string, err error) {
	dir = filepath.Join(dir, folderName(prefix))
	folders, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, folder := range folders {
		if name := strings.TrimSuffix(folder.Name(), filepath.Ext(folder.Name())); folderName(name) == folder.Name() {
			names = append(names, name)
		}
	}
	return names, err
}

// Folder is where one list is saved. It is for one goroutine at a time.
type Folder struct {
	path string
	lock *flock.Flock

	// These say what the files hold, as far as this process has read or written them.
	index                     *banindex.Index
	snapshot                  fs.FileInfo
	snapshotToken, stateToken string
	updates                   int
	progress                  Progress
	confirmed                 time.Time
}

// Open touches no file.
func Open(dir, prefix, list string) *Folder {
	return folderAt(filepath.Join(dir, folderName(prefix), folderName(list)))
}

func folderAt(path string) *Folder {
	return &Folder{path: path, lock: flock.New(filepath.Join(path, lockFile))}
}

// Successor opens the folder, inside this one, of a list that has taken the name of a
// lost one and has yet to be accepted.
func (f *Folder) Successor() *Folder { return folderAt(f.file(successorFolder)) }

func (f *Folder) file(name string) string { return filepath.Join(f.path, name) }

// Load returns the saved list, or nil if there is none. If only the latest changes are
// unreadable, it returns the list without them beside the error.
func (f *Folder) Load() (*List, error) {
	if _, err := os.Stat(f.path); err != nil {
		return nil, nil //nolint:nilerr // Save reports a folder that cannot be had.
	}
	// In this order, whatever another process writes meanwhile is in the later file.
	confirmedToken, confirmed := f.readConfirmation()
	changes, changesErr := os.ReadFile(f.file(changesFile))
	info, _ := os.Stat(f.file(snapshotFile))
	data, err := os.ReadFile(f.file(snapshotFile))
	if errors.Is(err, fs.ErrNotExist) && changesErr != nil && confirmedToken == "" {
		return nil, nil
	}
	if err != nil {
		return nil, f.unreadable(snapshotFile, err)
	}
	list, s, err := decodeSnapshot(data)
	if err != nil {
		return nil, f.unreadable(snapshotFile, err)
	}
	f.index, f.snapshot, f.snapshotToken = list.Index, info, s.token

	if changesErr == nil {
		var of string
		var later state
		of, later, changesErr = decodeChanges(changes)
		if changesErr == nil && of == s.token {
			s = later
		}
	}
	list.Index.Update(s.changes)
	list.Progress, list.Confirmed = s.Progress, s.confirmed
	if confirmedToken == s.token {
		list.Confirmed = confirmed
	}
	f.stateToken, f.updates, f.progress, f.confirmed = s.token, list.Index.Updates(), list.Progress, list.Confirmed
	if changesErr != nil && !errors.Is(changesErr, fs.ErrNotExist) {
		return &list, f.unreadable(changesFile, changesErr)
	}
	return &list, nil
}

func (f *Folder) unreadable(name string, err error) error {
	return fault.Damagedf("%s cannot be read (%w); it is written anew once the list has been loaded", f.file(name), err)
}

func (f *Folder) readConfirmation() (token string, at time.Time) {
	data, _ := os.ReadFile(f.file(confirmationFile))
	return decodeConfirmation(data)
}

// Save writes what the files lack of list. A confirmation alone is put off for a moment,
// unless last is set. It reports whether it found something to write, even if that is
// another process's to do.
func (f *Folder) Save(list List, last bool) (news bool, err error) {
	updates := list.Index.Updates()
	changed := list.Index != f.index || updates != f.updates || list.Progress != f.progress
	if lag := list.Confirmed.Sub(f.confirmed); !changed && (lag <= 0 || lag < confirmEvery && !last) {
		// A process that has lost touch makes way for one that has not.
		if time.Since(list.Confirmed) > confirmEvery {
			return false, f.lock.Unlock()
		}
		return false, nil
	}
	if ours, err := f.tryLock(list.Confirmed); err != nil || !ours {
		return true, f.unwritable(err)
	}
	token := f.stateToken
	switch {
	case list.Index != f.index:
		token = redisx.NewToken()
		err = f.writeSnapshot(token, list)
	case changed:
		token = redisx.NewToken()
		err = f.replace(changesFile, encodeChanges(f.snapshotToken, token, list), true)
	}
	if err == nil {
		err = f.replace(confirmationFile, encodeConfirmation(token, list.Confirmed), false)
	}
	if err != nil {
		return true, errors.Join(f.unwritable(err), f.lock.Unlock())
	}
	f.stateToken, f.updates, f.progress, f.confirmed = token, updates, list.Progress, list.Confirmed
	return true, nil
}

func (f *Folder) unwritable(err error) error {
	if err == nil {
		return nil
	}
	if fault.IsDiskFull(err) {
		return fault.DiskFull(f.path, err)
	}
	return fmt.Errorf("%w; make that folder writable", err)
}

// tryLock reports whether this process is the one to write a list that was current at some time.
func (f *Folder) tryLock(confirmed time.Time) (bool, error) {
	info, err := os.Stat(f.file(snapshotFile))
	if err != nil || f.snapshot == nil || !os.SameFile(info, f.snapshot) || !info.ModTime().Equal(f.snapshot.ModTime()) {
		// Another process has replaced it, or someone has removed it, perhaps with the lock.
		f.index = nil
		if err := f.lock.Unlock(); err != nil {
			return false, err
		}
	}
	if f.lock.Locked() {
		return true, nil
	}
	if err := os.MkdirAll(f.path, 0o700); err != nil {
		return false, err
	}
	if locked, err := f.lock.TryLock(); !locked {
		return false, err
	}
	token, theirs := f.readConfirmation()
	if theirs.After(confirmed) && theirs.Before(time.Now()) {
		return false, f.lock.Unlock()
	}
	if token != f.stateToken {
		f.index = nil
	}
	return true, nil
}

func (f *Folder) writeSnapshot(token string, list List) (err error) {
	if err := f.replace(snapshotFile, encodeSnapshot(token, list), true); err != nil {
		return err
	}
	if err := os.Remove(f.file(changesFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	f.index, f.snapshotToken = list.Index, token
	f.snapshot, err = os.Stat(f.file(snapshotFile))
	return err
}

// replace gives a file its new content all at once.
func (f *Folder) replace(name string, data []byte, durably bool) error {
	draft := f.file(name + ".new")
	defer os.Remove(draft)
	if err := os.WriteFile(draft, data, 0o600); err != nil {
		return err
	}
	if !durably {
		return os.Rename(draft, f.file(name))
	}
	if err := syncPath(draft); err != nil {
		return err
	}
	if err := os.Rename(draft, f.file(name)); err != nil {
		return err
	}
	return syncPath(f.path)
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// Remove deletes the saved list, unless that is another process's to do.
func (f *Folder) Remove() error {
	if _, err := os.Stat(f.path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if locked, err := f.lock.TryLock(); !locked {
		return f.unwritable(err)
	}
	f.index = nil
	return errors.Join(f.unwritable(os.RemoveAll(f.path)), f.lock.Unlock())
}

// Close lets another process write.
func (f *Folder) Close() error { return f.lock.Unlock() }
