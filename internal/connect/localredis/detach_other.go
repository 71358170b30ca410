//go:build !unix

package localredis

import (
	"os/exec"

	"github.com/redoubt/redoubt/internal/base/fault"
)

func startDetached(*exec.Cmd, string) error {
	return fault.Invalidf("the private server needs Linux, macOS or a BSD; name a server with --redis")
}
