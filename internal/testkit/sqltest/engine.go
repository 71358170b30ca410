package sqltest

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/testkit/testproc"
)

// engine is how to run one kind of server.
type engine struct {
	name                string
	addrVariable        string // of the environment; it holds the address of a server that Share started
	initializer, server string // programs
	installer           string
	args                func(dir, port string) (initializer, server []string)
	volatile            []string // arguments that trade durability for speed
	refusesRoot         bool
	crash               syscall.Signal
	urlFormat           string // takes the address and the database
	adminDatabase       string
}

var engines = map[sqlx.Dialect]*engine{
	sqlx.MySQL: {
		name: "MariaDB", addrVariable: "REDOUBT_TEST_MARIADB",
		initializer: "mariadb-install-db", server: "mariadbd", installer: "scripts/ensure-mariadb",
		args: func(dir, port string) (initializer, server []string) {
			// Servers that share a tmpdir delete each other's files at start.
			both := []string{"--no-defaults", "--datadir=" + filepath.Join(dir, "data"), "--tmpdir=" + dir, "--innodb-log-file-size=32M"}
			if os.Geteuid() == 0 {
				both = append(both, "--user=root")
			}
			return slices.Concat(both, []string{
					"--auth-root-authentication-method=normal", "--skip-test-db", "--skip-name-resolve", "--debug-no-sync", "--innodb-flush-method=nosync",
				}), slices.Concat(both, []string{
					"--bind-address=" + testproc.Loopback, "--port=" + port, "--socket=" + filepath.Join(dir, "socket"),
					"--skip-name-resolve", "--max-connections=1000",
				})
		},
		volatile:  []string{"--innodb-flush-log-at-trx-commit=0", "--innodb-flush-method=nosync", "--debug-no-sync"},
		crash:     syscall.SIGKILL,
		urlFormat: "mysql://root@%s/%s", adminDatabase: "mysql",
	},
	sqlx.Postgres: {
		name: "PostgreSQL", addrVariable: "REDOUBT_TEST_POSTGRES",
		initializer: "initdb", server: "postgres", installer: "scripts/ensure-postgres",
		args: func(dir, port string) (initializer, server []string) {
			data := filepath.Join(dir, "data")
			return []string{"-D", data, "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"},
				[]string{"-D", data, "-h", testproc.Loopback, "-p", port, "-k", dir, "--max_connections=600", "--dynamic_shared_memory_type=mmap"}
		},
		volatile:    []string{"--fsync=off", "--synchronous_commit=off", "--full_page_writes=off"},
		refusesRoot: true,
		// Immediate shutdown saves nothing either, and unlike SIGKILL leaves no backends.
		crash:     syscall.SIGQUIT,
		urlFormat: "postgres://postgres@%s/%s?sslmode=disable", adminDatabase: "postgres",
	},
}

// Tests start inside the module, but may move or change PATH before they need a server.
var (
	startDir, _ = os.Getwd()
	startEnv    = os.Environ()
	startPath   = filepath.SplitList(os.Getenv("PATH"))
)

// find looks in the module's .tools, on PATH, and where packages put servers.
func find(name string) (program string, ok bool) {
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	slices.Reverse(debian)
	for _, dir := range slices.Concat([]string{toolsDir()}, startPath, []string{"/usr/sbin", "/usr/libexec"}, debian) {
		if program, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return program, true
		}
	}
	return "", false
}

func toolsDir() string {
	dir := startDir
	for dir != filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
		dir = filepath.Dir(dir)
	}
	return filepath.Join(dir, ".tools", "bin")
}
