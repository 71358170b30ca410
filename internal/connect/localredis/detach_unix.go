//go:build unix

package localredis

import (
	"os"
	"os/exec"
	"syscall"
)

// startDetached starts cmd out of reach of this terminal's Ctrl-C and hang-up,
// holding the lock at lockPath for exactly as long as it lives. Unlike a
// process id, that can never be mistaken for another program's.
func startDetached(cmd *exec.Cmd, lockPath string) error {
	lock, err := os.OpenFile(lockPath, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	// Closing without unlocking leaves the lock with the child's copy of the file.
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return err
	}
	cmd.ExtraFiles = []*os.File{lock}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd.Start()
}
