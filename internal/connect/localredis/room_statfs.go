//go:build linux || darwin || freebsd

package localredis

import (
	"math"
	"os"
	"syscall"
)

// freeBytes returns how much this user can still write in a folder, or the largest
// number if that is unknown.
func freeBytes(dir string) uint64 {
	var disk syscall.Statfs_t
	if syscall.Statfs(dir, &disk) != nil || disk.Blocks == 0 {
		return math.MaxUint64
	}
	blocks := uint64(max(disk.Bavail, 0)) //nolint:unconvert // It is signed on FreeBSD.
	if os.Geteuid() == 0 {
		blocks = disk.Bfree
	}
	return blocks * uint64(disk.Bsize)
}
