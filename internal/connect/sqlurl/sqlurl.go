// Package sqlurl opens the database that --sql names. It links the drivers, so
// no store imports it.
package sqlurl

import (
	"database/sql"
	"database/sql/driver"
	"regexp"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
)

const (
	dialTimeout = 5 * time.Second

	// Several processes fit within PostgreSQL's default of 100 connections.
	maxConnections = 16
	// Connections are renewed before proxies drop them, and follow a DNS failover.
	maxIdleTime, maxLifetime = time.Minute, 30 * time.Minute
)

const forms = "write sqlite:PATH, mysql://USER:PASSWORD@HOST/DATABASE or postgres://USER:PASSWORD@HOST/DATABASE"

var (
	schemePattern = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]+):(//)?`)
	goMySQLDSN    = regexp.MustCompile(`(^|@)(tcp[46]?|unix)\(.*\)/|^[^/]*@(tcp)?/`)
	// These would otherwise become the name of a new, empty SQLite file.
	mistakenForPath = regexp.MustCompile(`(?i)://|^(mysql|mariadb|postgres|postgresql|file|jdbc):|^[^/]*:.*@|^[\w.-]+:\d+(/|$)|(^|[\s;])(host|server|dbname|user|password)\s*=`)
)

// Open returns a pool that has not yet connected. url is one of:
//
//	sqlite:PATH, sqlite:///ABSOLUTE/PATH, or a path alone, all taken literally
//	mysql://USER:PASSWORD@HOST:PORT/DATABASE?OPTIONS, or mariadb://
//	USER:PASSWORD@tcp(HOST:PORT)/DATABASE?OPTIONS, or @unix(PATH)
//	postgres://USER:PASSWORD@HOST:PORT/DATABASE?OPTIONS, or postgresql://
//
// The options are those of go-sql-driver/mysql and of pgx. MySQL also takes its
// client's socket, ssl-mode, ssl-ca, ssl-cert and ssl-key. No error shows a password.
func Open(url string) (*sql.DB, error) { return open(url, sqliteConnector) }

// OpenReadOnly is Open for another program's database. A SQLite file must exist, keeps
// its journal mode, and cannot be written. A server's rights are those of url's user.
func OpenReadOnly(url string) (*sql.DB, error) { return open(url, readOnlySQLiteConnector) }

func open(url string, file func(path string) (driver.Connector, error)) (*sql.DB, error) {
	connector, err := connectorFor(url, file)
	if err != nil {
		return nil, fault.Invalidf("cannot use the SQL address %q: %w", Redact(url), err)
	}
	db := sql.OpenDB(connector)
	db.SetMaxOpenConns(maxConnections)
	db.SetMaxIdleConns(maxConnections)
	db.SetConnMaxIdleTime(maxIdleTime)
	db.SetConnMaxLifetime(maxLifetime)
	return db, nil
}

func connectorFor(url string, file func(path string) (driver.Connector, error)) (driver.Connector, error) {
	scheme, rest, slashes := splitScheme(url)
	switch {
	case scheme == "sqlite", scheme == "sqlite3":
		return file(rest)
	case slashes && (scheme == "postgres" || scheme == "postgresql"):
		return postgresConnector(rest)
	case slashes && (scheme == "mysql" || scheme == "mariadb"):
		if goMySQLDSN.MatchString(rest) && strings.Contains(rest, ")/") {
			return mysqlDSNConnector(rest)
		}
		return mysqlURLConnector(rest)
	case !slashes && goMySQLDSN.MatchString(url):
		return mysqlDSNConnector(url)
	case mistakenForPath.MatchString(url):
		return nil, fault.Invalidf("its form is unknown; %s", forms)
	default:
		return file(url)
	}
}

func splitScheme(url string) (scheme, rest string, slashes bool) {
	match := schemePattern.FindStringSubmatch(url)
	if match == nil {
		return "", url, false
	}
	return strings.ToLower(match[1]), url[len(match[0]):], match[2] != ""
}

var (
	leadingScheme  = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.:-]*://`)
	passwordOption = regexp.MustCompile(`(?is)((?:password|passwd|pwd)\s*=).*`)
)

// Redact hides url's passwords. It does not parse, so that it also serves for a
// malformed url, and it hides too much rather than too little.
func Redact(url string) string {
	const hidden = "xxxxx"
	if scheme, _, _ := splitScheme(url); scheme == "sqlite" || scheme == "sqlite3" {
		return url
	}
	scheme := leadingScheme.FindString(url)
	rest := url[len(scheme):]
	colon, at := strings.Index(rest, ":"), strings.LastIndex(rest, "@")
	if colon >= 0 && colon < at {
		// The last @ may be in a password option, whose end must not show.
		if passwordOption.MatchString(rest[:at]) {
			rest = rest[:colon+1] + hidden
		} else {
			rest = rest[:colon+1] + hidden + rest[at:]
		}
	}
	return scheme + passwordOption.ReplaceAllString(rest, "${1}"+hidden)
}
