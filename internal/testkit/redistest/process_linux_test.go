package redistest

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/testkit/testproc"
)

func TestServerDiesWithTheTestProcess(t *testing.T) {
	if os.Getenv("REDISTEST_ABANDON") != "" {
		fmt.Print(Start(t).Addr)
		os.Exit(3) // No cleanup runs.
	}
	t.Parallel()
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "REDISTEST_ABANDON=1", "TMPDIR="+t.TempDir())
	addr, err := child.Output()
	if !strings.HasPrefix(string(addr), loopback) {
		t.Fatalf("the child printed %q and ended with %v", addr, err)
	}
	Eventually(t, "the abandoned server to free its port", func() bool { return testproc.CheckFree(string(addr)) == nil })
}
