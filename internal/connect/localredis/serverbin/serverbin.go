// Package serverbin finds the Redis or Valkey server program on this machine,
// and explains its absence or its failure to start.
package serverbin

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
)

const oldestMajor = 7

// Find returns the path of the first of redis-server and valkey-server on PATH
// that is version 7.0 or later. Otherwise its error ends with the command that
// installs one.
func Find(ctx context.Context) (string, error) {
	problem := "neither redis-server nor valkey-server is on PATH"
	for _, name := range []string{"redis-server", "valkey-server"} {
		path, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		err = checkVersion(ctx, path)
		if err == nil {
			return path, nil
		}
		if ctx.Err() != nil {
			return "", ctx.Err()
		}
		problem = err.Error()
	}
	return "", fault.Invalidf("%s; install Redis or Valkey %d.0 or later%s", problem, oldestMajor, installAdvice())
}

var versionPattern = regexp.MustCompile(`\bv=((\d+)\.\S+)`)

func checkVersion(ctx context.Context, path string) error {
	banner, err := exec.CommandContext(ctx, path, "--version").Output()
	if err != nil {
		return fmt.Errorf("%s does not run (%w)", path, err)
	}
	version := versionPattern.FindStringSubmatch(string(banner))
	if version == nil {
		return fmt.Errorf("%s does not tell its version", path)
	}
	if major, _ := strconv.Atoi(version[2]); major < oldestMajor {
		return fmt.Errorf("%s is version %s", path, version[1])
	}
	return nil
}

var installCommands = []struct{ manager, command string }{
	{"brew", "brew install redis"},
	{"apt-get", "sudo apt-get install redis-server"},
	{"dnf", "sudo dnf install valkey"},
	{"apk", "sudo apk add redis"},
	{"pacman", "sudo pacman -S valkey"},
	{"zypper", "sudo zypper install valkey"},
	{"pkg", "sudo pkg install redis"},
}

func installAdvice() string {
	for _, install := range installCommands {
		if _, err := exec.LookPath(install.manager); err == nil {
			return " with: " + install.command
		}
	}
	return " with your package manager, for example: brew install redis, or sudo apt-get install redis-server"
}

// LogTail returns the last lines of a server's log, indented for quoting in an
// error.
func LogTail(path string) string {
	const maxBytes, maxLines = 8 << 10, 12
	log, err := os.Open(path)
	if err != nil {
		return "  " + err.Error()
	}
	defer log.Close()
	// Seeking fails on a shorter log, which is then read from its start.
	_, _ = log.Seek(-maxBytes, io.SeekEnd)
	tail, err := io.ReadAll(log)
	if err != nil {
		return "  " + err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(tail)), "\n")
	return "  " + strings.Join(lines[max(0, len(lines)-maxLines):], "\n  ")
}
