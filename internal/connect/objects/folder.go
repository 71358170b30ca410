package objects

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// folder keeps each object as a file. Every call opens the folder afresh as an
// os.Root, which no name or symbolic link can escape, so there is nothing to close.
type folder struct{ dir string }

func newFolder(dir string) (*folder, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, fault.Invalidf("%s; give the folder's full path", err.Error())
	}
	return &folder{dir}, nil
}

func (f *folder) Put(_ context.Context, name string, data []byte) error {
	if err := makeDir(f.dir); err != nil {
		return f.explainDisk(err)
	}
	root, err := os.OpenRoot(f.dir)
	if err != nil {
		return f.explainDisk(err)
	}
	defer root.Close()
	return f.explainDisk(writeAtomically(root, name, data))
}

func (f *folder) ReadRange(_ context.Context, name string, offset int64, size int) ([]byte, error) {
	root, err := os.OpenRoot(f.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fs.ErrNotExist
	} else if err != nil {
		return nil, f.explainDisk(err)
	}
	defer root.Close()
	file, err := root.Open(name)
	if absent(err) {
		return nil, fs.ErrNotExist
	} else if err != nil {
		return nil, f.explainDisk(err)
	}
	defer file.Close()

	switch info, err := file.Stat(); {
	case err != nil:
		return nil, f.explainDisk(err)
	case info.IsDir():
		return nil, fs.ErrNotExist
	case info.Size() < offset+int64(size):
		return nil, io.ErrUnexpectedEOF
	}
	data := make([]byte, size)
	if _, err := file.ReadAt(data, offset); errors.Is(err, io.EOF) {
		return nil, io.ErrUnexpectedEOF
	} else if err != nil {
		return nil, f.explainDisk(err)
	}
	return data, nil
}

// Delete does not sync: a file that a power cut brings back is merely garbage.
func (f *folder) Delete(_ context.Context, name string) error {
	return f.ifCreated(func(root *os.Root) error {
		info, err := root.Lstat(name)
		if err == nil && !info.IsDir() {
			err = root.Remove(name)
		}
		if err != nil && !absent(err) {
			return err
		}
		removeEmptyParents(root, name)
		return nil
	})
}

func removeEmptyParents(root *os.Root, name string) {
	for dir := range parents(name) {
		if info, err := root.Lstat(dir); err != nil || !info.IsDir() || root.Remove(dir) != nil {
			return
		}
	}
}

func (f *folder) List(ctx context.Context, prefix string, visit func(name string, size int64) error) error {
	return f.ifCreated(func(root *os.Root) error {
		return fs.WalkDir(root.FS(), path.Dir(prefix+"x"), func(name string, entry fs.DirEntry, err error) error {
			switch {
			case absent(err):
				return nil
			case err != nil:
				return err
			case name == ".":
				return ctx.Err()
			case entry.IsDir():
				if !validName(name) || !strings.HasPrefix(name+"/", prefix) && !strings.HasPrefix(prefix, name+"/") {
					return fs.SkipDir
				}
				return ctx.Err()
			case !entry.Type().IsRegular() || !strings.HasPrefix(name, prefix):
				return nil
			}
			info, err := entry.Info()
			if absent(err) {
				return nil
			} else if err != nil {
				return err
			}
			return visit(name, info.Size())
		})
	})
}

// ifCreated runs op unless nothing was ever put in the folder.
func (f *folder) ifCreated(op func(*os.Root) error) error {
	root, err := os.OpenRoot(f.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return f.explainDisk(err)
	}
	defer root.Close()
	return f.explainDisk(op(root))
}

// absent reports whether err says that nothing has that name.
func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// explainDisk gives a failure its kind and its cure. It keeps only the cause's
// text, which could otherwise match fs.ErrNotExist.
func (f *folder) explainDisk(err error) error {
	var errno syscall.Errno
	switch {
	case err == nil:
		return nil
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return fault.DiskFull(f.dir, errors.New(err.Error()))
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return fault.Invalidf("%s; let this user read and write the folder, or choose another", err.Error())
	case errors.Is(err, syscall.ENAMETOOLONG):
		return fault.Invalidf("%s; use a shorter name", err.Error())
	case errors.Is(err, fs.ErrExist), !errors.As(err, &errno), // os.Root's own refusals carry no errno.
		errno == syscall.ENOTDIR, errno == syscall.EISDIR, errno == syscall.ELOOP, errno == syscall.EXDEV:
		return fault.Invalidf("%s; move the file, folder, link or mount that is in the way, or choose another folder", err.Error())
	default:
		return fault.TryAgainf("%s; check the disk and the limit on open files", err.Error())
	}
}
