package localredis

import (
	"os"
	"path/filepath"

	"github.com/redoubt/redoubt/internal/base/fault"
)

const (
	socketName = "redis.sock"
	// maxSocketPath is the limit of macOS and the BSDs; Linux's is 107.
	maxSocketPath = 103
)

// socket is this process's way to the server's socket. The server binds it by a
// relative name, and so is not troubled by a long path; a client that would be
// goes through a link in a temporary folder.
type socket struct {
	path    string
	linkDir string // empty if there is no link
}

func reachSocket(dir string) (socket, error) {
	direct := filepath.Join(dir, socketName)
	if len(direct) <= maxSocketPath {
		return socket{path: direct}, nil
	}
	for _, parent := range []string{os.TempDir(), "/tmp"} {
		linkDir, err := os.MkdirTemp(parent, "redoubt-")
		if err != nil {
			continue
		}
		link := socket{filepath.Join(linkDir, socketName), linkDir}
		if len(link.path) <= maxSocketPath && os.Symlink(direct, link.path) == nil {
			return link, nil
		}
		link.close()
	}
	return socket{}, fault.Invalidf("%s is too long a path for a socket, and no temporary folder can link to it; choose a shorter one with --data", direct)
}

func (s socket) close() {
	if s.linkDir != "" {
		_ = os.RemoveAll(s.linkDir) // A link left behind does no harm.
	}
}
