// Package testproc gives the servers of tests and benchmarks their ports and
// their processes, and decides what a run with -short leaves out.
package testproc

import (
	"os"
	"os/exec"
	"runtime"
	"sync"
)

// TB is the part of testing.TB that test servers need, so that a program can
// use them too. Fatalf must not return, each call of TempDir must give a new
// folder, and cleanups must run last first.
type TB interface {
	Helper()
	Cleanup(func())
	Fatalf(format string, args ...any)
	Logf(format string, args ...any)
	TempDir() string
}

// forkMu keeps a half-started child from holding a copy of the listener with
// which CheckFree probes a port.
var forkMu sync.Mutex

// Process is one run of a server.
type Process struct {
	process *os.Process
	exited  chan struct{}
}

// Start starts cmd, which on Linux then dies with the calling process.
func Start(cmd *exec.Cmd) (*Process, error) {
	bindToParent(cmd)
	started, exited := make(chan error), make(chan struct{})
	go func() {
		defer close(exited)
		// Linux kills the child when the thread that started it ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		forkMu.Lock()
		err := cmd.Start()
		forkMu.Unlock()
		started <- err
		if err == nil {
			_ = cmd.Wait() // Being killed is its usual end.
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return &Process{cmd.Process, exited}, nil
}

// StartLogged is Start with the output replacing the file at logPath.
func StartLogged(cmd *exec.Cmd, logPath string) (*Process, error) {
	log, err := os.Create(logPath)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	return Start(cmd)
}

// Exited is closed once the process has gone.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Running reports whether the process has yet to exit.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Signal sends sig to the process, and not to its children.
func (p *Process) Signal(sig os.Signal) error { return p.process.Signal(sig) }

// Kill sends SIGKILL to the process, on Linux to its whole group, and waits
// until it has gone. It does nothing to a process that has exited.
func (p *Process) Kill() {
	if p.Running() {
		killWithForks(p.process)
		<-p.exited
	}
}
