package testproc

import (
	"log"
	"os"
	"slices"
)

// Scope is a TB for examples and programs, which have no test of their own.
type Scope struct{ cleanups []func() }

func (*Scope) Helper()                           {}
func (*Scope) Logf(string, ...any)               {}
func (*Scope) Fatalf(format string, args ...any) { log.Panicf(format, args...) }
func (s *Scope) Cleanup(cleanup func())          { s.cleanups = append(s.cleanups, cleanup) }

func (s *Scope) TempDir() string {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		panic(err)
	}
	s.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// End runs the cleanups.
func (s *Scope) End() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}
