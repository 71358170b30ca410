package redistest

import (
	"os"
	"os/exec"
	"sync"

	"github.com/redoubt/redoubt/internal/connect/localredis/serverbin"
	"github.com/redoubt/redoubt/internal/testkit/testproc"
)

var serverProgram = sync.OnceValues(func() (string, error) {
	if program := os.Getenv("REDOUBT_TEST_SERVER"); program != "" {
		return exec.LookPath(program)
	}
	return serverbin.Find(ctx)
})

// spawn starts a server, with its output replacing the file at logPath.
func spawn(args []string, logPath string) (*testproc.Process, error) {
	program, err := serverProgram()
	if err != nil {
		return nil, err
	}
	return testproc.StartLogged(exec.Command(program, args...), logPath)
}
