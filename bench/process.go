package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
)

// self returns a command that runs this program again, in the role that an environment variable gives it.
func (s *session) self(variable string, args ...string) *exec.Cmd {
	program, err := os.Executable()
	s.check(err)
	cmd := exec.CommandContext(s.ctx, program, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), variable), os.Stderr
	return cmd
}

// runCommand returns what a redoubt command prints, followed by its process's status.
func (s *session) runCommand(args ...string) string {
	output, err := s.self(commandVariable+"=status", s.withSettings(args...)...).Output()
	s.check(err)
	return string(output)
}

// withSettings keeps a command away from the user's own data folder.
func (s *session) withSettings(args ...string) []string {
	return append(args, "--redis", s.url, "--prefix", s.prefix, "--data", s.TempDir())
}

var highWaterMark = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

func (s *session) peakMiB(pid int) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	s.check(err)
	return s.peakIn(string(status))
}

// peakIn reads a process's peak memory, in MiB, from its status.
func (s *session) peakIn(status string) float64 {
	found := highWaterMark.FindStringSubmatch(status)
	if found == nil {
		s.Fatalf("bench: this system does not tell a process's peak memory")
	}
	kib, err := strconv.ParseFloat(found[1], 64)
	s.check(err)
	return kib / 1024
}
