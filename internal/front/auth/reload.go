package auth

import (
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"sync"
)

// Reload reads a value, and returns a function that gives it, read anew if a file
// has changed. A change that cannot be read is logged once, and the last value stays.
func Reload[T any](logger *slog.Logger, read func() (T, error), paths ...string) (func() T, error) {
	seen := inspect(paths)
	value, err := read()
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	return func() T {
		mu.Lock()
		defer mu.Unlock()
		now := inspect(paths)
		if slices.EqualFunc(now, seen, unchanged) {
			return value
		}
		seen = now
		if next, err := read(); err != nil {
			logger.Error("changed files cannot be used, so what they had before stays in force", "files", paths, "error", err)
		} else {
			logger.Info("changed files are in force", "files", paths)
			value = next
		}
		return value
	}, nil
}

// inspect has nil for a file that cannot be found.
func inspect(paths []string) []fs.FileInfo {
	infos := make([]fs.FileInfo, len(paths))
	for i, path := range paths {
		infos[i], _ = os.Stat(path)
	}
	return infos
}

func unchanged(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}
