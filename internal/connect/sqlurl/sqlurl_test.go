package sqlurl_test

import (
	"bytes"
	"database/sql"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/connect/sqlurl"
	"github.com/redoubt/redoubt/internal/testkit/sqltest"
)

func TestMain(m *testing.M) { os.Exit(sqltest.Main(m)) }

func ask(address, query string) (answer string, err error) {
	db, err := sqlurl.Open(address)
	if err != nil {
		return "", err
	}
	defer db.Close()
	err = db.QueryRow(query).Scan(&answer)
	return answer, err
}

func wantAnswer(t *testing.T, address, query, want string) {
	t.Helper()
	if got, err := ask(address, query); err != nil || got != want {
		t.Errorf("%s: %s gives %q, %v; want %q", address, query, got, err, want)
	}
}

func TestSQLiteFilesAreLazyPrivateAndDurable(t *testing.T) {
	for _, scheme := range []string{"", "sqlite:", "sqlite://", "SQLite:"} {
		dir := filepath.Join(t.TempDir(), "a b?c#d%41é")
		file := filepath.Join(dir, "x?mode=ro&y.db")
		db, err := sqlurl.Open(scheme + file)
		if err != nil {
			t.Fatal(err)
		}
		defer db.Close()
		if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
			t.Fatalf("before connecting: %v", err)
		}
		if _, err := db.Exec("CREATE TABLE t (n BIGINT)"); err != nil {
			t.Fatal(err)
		}
		for _, path := range []string{dir, file, file + "-wal"} {
			if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
				t.Errorf("%s: %v, %v", path, info, err)
			}
		}
		wantAnswer(t, scheme+file, "PRAGMA synchronous", "2")
	}
}

func TestReadOnlySQLiteFilesStayAsTheyAre(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "shop.db")
	theirs, err := sql.Open("sqlite", file)
	if err == nil {
		_, err = theirs.Exec("CREATE TABLE t AS SELECT 7 AS n")
		theirs.Close()
	}
	if err != nil {
		t.Fatal(err)
	}
	before, _ := os.ReadFile(file)

	db, err := sqlurl.OpenReadOnly(file)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	var n int
	if err := db.QueryRow("SELECT n FROM t").Scan(&n); err != nil || n != 7 {
		t.Errorf("read %d, %v", n, err)
	}
	if _, err := db.Exec("DELETE FROM t"); err == nil {
		t.Error("the file can be written")
	}
	if _, err := sqlurl.OpenReadOnly(filepath.Join(dir, "typo", "shop.db")); !errors.Is(err, fault.ErrInvalid) {
		t.Errorf("a mistyped path gave %v", err)
	}
	after, _ := os.ReadFile(file)
	if files, _ := os.ReadDir(dir); len(files) != 1 || !bytes.Equal(before, after) {
		t.Errorf("the folder has %v, or the file has changed", files)
	}
}

func TestServerAddresses(t *testing.T) {
	t.Parallel()
	address := sqltest.New(t, sqlx.MySQL).URL
	u, _ := url.Parse(address)
	socket, err := ask(address, "SELECT @@socket")
	if err != nil {
		t.Fatal(err)
	}
	for _, address := range []string{
		"MariaDB://root@" + u.Host + u.Path + "?charset=utf8mb4,utf8&ssl-mode=preferred",
		"mysql://" + u.Host + u.Path + "?user=root&ssl-mode=DISABLED",
		"mysql://root@" + u.Path + "?socket=" + socket,
		"mysql://root@tcp(" + u.Host + ")" + u.Path,
		"root:@tcp(" + u.Host + ")" + u.Path + "?timeout=9s",
		"root@unix(" + socket + ")" + u.Path,
	} {
		wantAnswer(t, address, "SELECT DATABASE()", u.Path[1:])
	}

	address = sqltest.New(t, sqlx.Postgres).URL
	wantAnswer(t, strings.Replace(address, "postgres:", "postgresql:", 1), "SHOW application_name", "redoubt")
}

func TestMySQLDoesNotFallBackFromRequiredTLS(t *testing.T) {
	t.Parallel()
	address := sqltest.Start(t, sqlx.MySQL, "--skip-ssl").New(t).URL
	for _, option := range []string{"tls=true", "ssl-mode=REQUIRED", "ssl-mode=VERIFY_CA", "ssl-mode=VERIFY_IDENTITY"} {
		if _, err := ask(address+"?"+option, "SELECT 1"); err == nil || !strings.Contains(err.Error(), "TLS") {
			t.Errorf("%s: %v", option, err)
		}
	}
}

func TestBadAddressesAreRefusedWithoutTheirPasswords(t *testing.T) {
	for _, address := range []string{
		"", "sqlite:", ":memory:", "localhost:5432/db", "mysql:db",
		"oracle://u:hunter@localhost/db",
		"jdbc:mysql://localhost/db?password=hunter",
		"host=localhost password='hunter hunter'",
		"u:hunter@localhost:3306/db",
		"u:hunter@tcp(localhost)/db?timeout=soon",
		"mysql://u:hunter@localhost",
		"mysql://u:hunter@localhost:port/db",
		"mysql://u:hunter%zz@localhost/db",
		"mysql://u:12/hunter@localhost/db",
		"mysql://u:hunter@localhost/db?ssl-mode=maybe",
		"mysql://u:hunter@localhost/db?ssl-ca=missing.pem",
		"mysql://localhost:3306/db?timeout=soon&password=x@hunter",
		"postgres://u:hunter#hunter@localhost/db",
		"postgres://u:x@hunter@localhost/db",
		"postgres://u:12?hunter@localhost/db",
		"postgres://u:hunter@localhost/db?sslmode=maybe",
		"postgres://u@localhost/db?sslmode=maybe&password=hunter",
	} {
		if _, err := sqlurl.Open(address); !errors.Is(err, fault.ErrInvalid) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestRedact(t *testing.T) {
	for address, want := range map[string]string{
		"postgres://u:p@ss@localhost:5432/db":  "postgres://u:xxxxx@localhost:5432/db",
		"postgres://u@localhost/db?password=p": "postgres://u@localhost/db?password=xxxxx",
		"u:p/w@tcp(localhost:3306)/db":         "u:xxxxx@tcp(localhost:3306)/db",
		"mysql://u@localhost:3306/db":          "mysql://u@localhost:3306/db",
		"sqlite:/home/a@b/x.db":                "sqlite:/home/a@b/x.db",
	} {
		if got := sqlurl.Redact(address); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
