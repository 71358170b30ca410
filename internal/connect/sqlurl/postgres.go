package sqlurl

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// errMalformed stands in for a parser's error, which may quote part of a password.
var errMalformed = errors.New("it is malformed; check the port and the options, and percent-encode any of @ / ? # % in the password")

// postgresConnector takes a URL without its scheme.
func postgresConnector(rest string) (driver.Connector, error) {
	if passwordSpills(rest) {
		return nil, errMalformed
	}
	config, err := pgx.ParseConfig("postgres://" + rest)
	if err != nil {
		// Parsed again without the password, the URL gives an error that is safe to show.
		if _, err := pgx.ParseConfig(Redact("postgres://" + rest)); err != nil {
			return nil, fmt.Errorf("%w; correct the address", err)
		}
		return nil, errMalformed
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = dialTimeout
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "redoubt"
	}
	return stdlib.GetConnector(*config), nil
}

// passwordSpills reports whether a URL without its scheme seems to have an
// unescaped delimiter in its password. Parts of that would be taken for the host
// or the database, and so be shown by errors.
func passwordSpills(rest string) bool {
	at := strings.LastIndex(rest, "@")
	if at < 0 {
		return false
	}
	before := rest[:at]
	if _, options, ok := strings.Cut(before, "?"); ok && strings.Contains(options, "=") {
		return false // The @ is in an option's value.
	}
	return strings.ContainsAny(before, "@/?#")
}
