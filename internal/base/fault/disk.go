package fault

import (
	"errors"
	"slices"
	"strings"
	"syscall"
)

// What Redis and the databases say of their own disks, in lower case.
var fullDiskMessages = []string{"no space left on device", "quota exceeded", "disk is full", "disk full", "not enough space on the disk"}

// IsDiskFull reports whether a write failed for lack of room, on this machine or on a server.
func IsDiskFull(err error) bool {
	if err == nil {
		return false
	}
	message := strings.ToLower(err.Error())
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) ||
		slices.ContainsFunc(fullDiskMessages, func(words string) bool { return strings.Contains(message, words) })
}

// DiskFull returns the error of a full disk. owner is a folder, or a server such as "Redis".
func DiskFull(owner string, cause error) error {
	return TryAgainf("the disk of %s is full (%w); make room on it, then try again", owner, cause)
}
