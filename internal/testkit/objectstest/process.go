package objectstest

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"

	"github.com/redoubt/redoubt/internal/testkit/testproc"
)

// Tests start inside the module, but may move or change HOME before they need a server.
var (
	startDir, _ = os.Getwd()
	startEnv    = os.Environ()
)

// serverProgram finds the built tool. Running it by "go tool" would leave us with
// the wrong process to kill.
var serverProgram = sync.OnceValues(func() (string, error) {
	var complaint strings.Builder
	cmd := exec.Command("go", "tool", "-n", "gofakes3")
	cmd.Dir, cmd.Env, cmd.Stderr = startDir, startEnv, &complaint
	program, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("build gofakes3: %w\n%s", err, &complaint)
	}
	return strings.TrimSpace(string(program)), nil
})

// spawn returns once the server says that it listens.
func spawn(args ...string) (*testproc.Process, error) {
	program, err := serverProgram()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(program, args...)
	log, logWriter := io.Pipe()
	cmd.Stderr = logWriter
	process, err := testproc.Start(cmd)
	if err != nil {
		return nil, err
	}
	go func() {
		<-process.Exited()
		logWriter.Close()
	}()

	var said strings.Builder
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if strings.Contains(lines.Text(), "using port:") {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return process, nil
		}
		said.WriteString("\n" + lines.Text())
	}
	return nil, fmt.Errorf("gofakes3 ended early:%s", &said)
}
