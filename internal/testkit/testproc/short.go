package testproc

import "testing"

// SkipIfShort skips a test that is about to need the named program, if the tests
// run with -short. Such a run needs nothing installed but Go and Redis, so whatever
// starts any other program calls this first. So does whatever waits for nodes to agree.
func SkipIfShort(t TB, program string) {
	t.Helper()
	if test, ok := t.(testing.TB); ok && testing.Short() {
		test.Skipf("needs %s, which -short does without", program)
	}
}

// Stride is 1, or 8 under -short. A test that spends seconds repeating one check, at
// each step of a request or on many random changes, takes one repeat in this many.
func Stride() int {
	if testing.Short() {
		return 8
	}
	return 1
}
