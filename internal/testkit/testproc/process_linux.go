package testproc

import (
	"os"
	"os/exec"
	"syscall"
)

func bindToParent(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.SysProcAttr.Pdeathsig, cmd.SysProcAttr.Setpgid = syscall.SIGKILL, true
}

// killWithForks also ends children, such as a save in progress, which would
// otherwise go on writing to a folder that is being removed.
func killWithForks(p *os.Process) { _ = syscall.Kill(-p.Pid, syscall.SIGKILL) }
