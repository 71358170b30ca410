//go:build !linux

package testproc

import (
	"os"
	"os/exec"
)

// bindToParent has no parent-death signal to use here. The server stays in the
// test's process group, so that Ctrl-C reaches it.
func bindToParent(*exec.Cmd) {}

func killWithForks(p *os.Process) { _ = p.Kill() }
