package objects

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"time"
)

const (
	// stagingDir holds files being written. Having them in one place makes it
	// cheap to find those that a crash left behind.
	stagingDir = ".redoubt-staging"

	// staleAfter is far longer than a write takes. A writer that wakes later
	// still finds its file gone, and fails.
	staleAfter = time.Hour

	// publishAttempts bounds a race that each attempt is likely to win.
	publishAttempts = 100

	dirMode, fileMode = 0o750, 0o640
)

// writeAtomically leaves name with its old content or with data, whenever the
// process or the machine stops.
func writeAtomically(root *os.Root, name string, data []byte) error {
	if err := root.MkdirAll(stagingDir, dirMode); err != nil {
		return err
	}
	removeStale(root) // First, since it may be what fills the disk.

	staged := path.Join(stagingDir, rand.Text())
	err := writeSynced(root, staged, data)
	if err == nil {
		err = publish(root, staged, name)
	}
	if err != nil {
		_ = root.Remove(staged) // Or else it goes once it is stale.
		return err
	}
	// Any of these folders may be new, made by a writer that has not synced it yet.
	for dir := range parents(name) {
		if err := syncDir(root.Open, dir); err != nil && !absent(err) { // The object may be deleted already.
			return err
		}
	}
	return syncDir(root.Open, ".")
}

func writeSynced(root *os.Root, name string, data []byte) error {
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// publish renames staged to name. It races with deletions, which remove a folder
// for as long as it is empty; MkdirAll reports losing as either of two errors.
func publish(root *os.Root, staged, name string) (err error) {
	for range publishAttempts {
		err = root.MkdirAll(path.Dir(name), dirMode)
		if err == nil {
			err = root.Rename(staged, name)
		}
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrExist) {
			break
		}
	}
	return err
}

// removeStale is housekeeping, so its failures are left for the next write.
func removeStale(root *os.Root) {
	entries, _ := fs.ReadDir(root.FS(), stagingDir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > staleAfter {
			_ = root.Remove(path.Join(stagingDir, entry.Name()))
		}
	}
}

// makeDir is a durable os.MkdirAll.
func makeDir(dir string) error {
	parent := filepath.Dir(dir)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := makeDir(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, dirMode); err != nil {
		return err
	}
	return syncDir(os.Open, parent)
}

func syncDir(open func(string) (*os.File, error), name string) error {
	if runtime.GOOS == "windows" {
		return nil // It cannot sync a folder.
	}
	dir, err := open(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

// parents yields "a/b" and then "a" for "a/b/c".
func parents(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for dir := path.Dir(name); dir != "." && yield(dir); {
			dir = path.Dir(dir)
		}
	}
}
