package sqlurl

import (
	"context"
	"database/sql/driver"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"modernc.org/sqlite"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// sqliteFile creates its file, and the folder, at the first connection.
type sqliteFile struct {
	driver.Connector
	path string
}

func sqliteConnector(path string) (driver.Connector, error) {
	connector, path, err := sqliteWith(path, "_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)")
	return sqliteFile{connector, path}, err
}

func readOnlySQLiteConnector(path string) (driver.Connector, error) {
	connector, path, err := sqliteWith(path, "mode=ro")
	if err == nil {
		_, err = os.Stat(path) // SQLite's own error does not say why.
	}
	return connector, err
}

// sqliteWith returns a connector with some options, and the file's absolute path.
func sqliteWith(path, options string) (driver.Connector, string, error) {
	if path == "" || path == ":memory:" {
		return nil, "", errors.New("it names no file; " + forms)
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, "", err
	}
	dsn := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: "_pragma=busy_timeout(5000)&" + options,
	}
	connector, err := sqlite.NewConnector(dsn.String())
	return connector, path, err
}

func (f sqliteFile) Connect(ctx context.Context) (driver.Conn, error) {
	if err := createPrivately(f.path); err != nil {
		return nil, fault.Invalidf("cannot create the SQLite database (%w); choose a path that this user can write to", err)
	}
	return f.Connector.Connect(ctx)
}

// Closing any descriptor of a file drops the process's POSIX locks on it, so no
// connection may open the file until its creator has closed it.
var createMu sync.Mutex

// createPrivately never opens a file that exists. SQLite gives its journal the
// same permissions.
func createPrivately(path string) error {
	createMu.Lock()
	defer createMu.Unlock()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return file.Close()
}
