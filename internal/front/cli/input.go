package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/term"

	"github.com/redoubt/redoubt/internal/base/fault"
)

const standardInput = "-"

var errInputTwice = fault.Invalidf("standard input can be read only once; pass one -")

// inputPaths returns the files that an import's arguments name, and their totalSize.
func (a *app) inputPaths(args []string) (paths []string, size int64, err error) {
	paths = args
	if len(paths) == 0 {
		if file, ok := a.Stdin.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
			return nil, 0, fault.Invalidf("there is nothing to import; name a file, pipe one in, or pass - to type it")
		}
		paths = []string{standardInput}
	}
	size, err = totalSize(paths)
	return paths, size, err
}

// totalSize checks that every path can be read. It returns -1 if one is a stream.
func totalSize(paths []string) (total int64, err error) {
	known := true
	for i, path := range paths {
		if path == standardInput {
			known = false
			if slices.Contains(paths[:i], path) {
				return 0, errInputTwice
			}
			continue
		}
		size, err := fileSize(path)
		if err != nil {
			return 0, fault.Invalidf("%s: %w (nothing was stored)", path, withoutPath(err))
		}
		total, known = total+size, known && size >= 0
	}
	if !known || total == 0 {
		return unknownTotal, nil
	}
	return total, nil
}

func fileSize(path string) (int64, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return 0, err
	case info.IsDir():
		return 0, errors.New("it is a folder; name the files in it, as in folder/*.csv")
	case !info.Mode().IsRegular():
		return -1, nil // Opening and closing a named pipe would end its writer.
	}
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	return info.Size(), file.Close()
}

// withoutPath returns the cause of a file's error, for a message that names the file itself.
func withoutPath(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}

// openInput returns the content of path through a pipe, whose reader, unlike a
// terminal's or a named pipe's, can be woken when ctx ends.
func (a *app) openInput(ctx context.Context, path string, progress io.Writer) io.ReadCloser {
	r, w := io.Pipe()
	copyFrom := func(input io.Reader) error {
		_, err := io.Copy(w, io.TeeReader(input, progress))
		return err
	}
	stop := context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	go func() {
		defer stop()
		if path == standardInput {
			// The same Ctrl-C may have ended the writer, and that is no end of file.
			err := copyFrom(a.Stdin)
			w.CloseWithError(cmp.Or(err, ctx.Err()))
			return
		}
		file, err := os.Open(path)
		if err == nil {
			defer file.Close()
			err = copyFrom(file)
		}
		w.CloseWithError(withoutPath(err))
	}()
	return r
}
