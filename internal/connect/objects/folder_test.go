package objects

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
)

func wantEntries(t *testing.T, dir string, want ...string) {
	t.Helper()
	if got, err := fs.Glob(os.DirFS(dir), "*"); err != nil || !slices.Equal(got, want) {
		t.Errorf("%s holds %q, %v; want %q", dir, got, err, want)
	}
}

func TestFolderHoldsOnlyWhatItNeeds(t *testing.T) {
	parent := t.TempDir()
	store, dir := open(t, "file://"+parent+"/cold%20tier"), filepath.Join(parent, "cold tier")
	wantList(t, store, "", nil)
	wantEntries(t, parent)

	put(t, store, "a/b/c", "x")
	put(t, store, "a/d", "x")
	must(t, store.Delete(t.Context(), "a/b/c"))
	wantEntries(t, filepath.Join(dir, "a"), "d")
	must(t, store.Delete(t.Context(), "a/d"))
	wantEntries(t, dir, stagingDir)
}

func TestFolderClearsAbandonedWrites(t *testing.T) {
	dir := t.TempDir()
	store, staging := open(t, dir), filepath.Join(dir, stagingDir)
	put(t, store, "a/b", "x")
	for name, age := range map[string]time.Duration{"abandoned": 2 * staleAfter, "live": 0} {
		must(t, os.WriteFile(filepath.Join(staging, name), nil, fileMode))
		must(t, os.Chtimes(filepath.Join(staging, name), time.Time{}, time.Now().Add(-age)))
	}
	wantList(t, store, "", map[string]int64{"a/b": 1})
	wantKind(t, store.Put(t.Context(), "a", nil), fault.ErrInvalid)
	wantKind(t, store.Put(t.Context(), "a/b/c", nil), fault.ErrInvalid)
	wantKind(t, readErr(t, store, "a", 0, 0), fs.ErrNotExist)
	wantEntries(t, staging, "live")
}

func TestFolderWritesRaceTheRemovalOfEmptyFolders(t *testing.T) {
	dir := t.TempDir()
	var workers sync.WaitGroup
	for i := range 4 {
		store, name := open(t, dir), fmt.Sprint("a/b/c/", i)
		workers.Go(func() {
			for range 100 {
				if err := errors.Join(
					store.Put(t.Context(), name, []byte("x")), readErr(t, store, name, 0, 1), store.Delete(t.Context(), name),
					store.List(t.Context(), "", func(string, int64) error { return nil }),
				); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	workers.Wait()
}

func TestFolderFollowsNoLinkOut(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	must(t, os.WriteFile(filepath.Join(outside, "b"), []byte("kept"), fileMode))
	must(t, os.Symlink(outside, filepath.Join(dir, "a")))
	wantAllFail(t, open(t, dir), fault.ErrInvalid, "in the way")
	wantContent(t, open(t, outside), "b", "kept")
}

func TestFolderThatIsAFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, nil, fileMode))
	wantAllFail(t, open(t, file), fault.ErrInvalid, "in the way")
}

func TestDiskFailureKinds(t *testing.T) {
	for errno, kind := range map[syscall.Errno]error{
		syscall.ENOSPC: fault.ErrTryAgain, syscall.EIO: fault.ErrTryAgain, syscall.ENOENT: fault.ErrTryAgain,
		syscall.EACCES: fault.ErrInvalid, syscall.EROFS: fault.ErrInvalid,
	} {
		wantKind(t, new(folder).explainDisk(&fs.PathError{Op: "write", Path: "a", Err: errno}), kind)
	}
}
