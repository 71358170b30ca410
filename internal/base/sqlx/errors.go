package sqlx

import (
	"context"
	"crypto/tls"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// cause is why a statement failed, in terms that all dialects share.
type cause int

const (
	unknown cause = iota
	unreachable
	unavailable
	contention
	full
	denied
	noDatabase
	untrusted
	closed
	badValue
	duplicate
	alreadyDone // MySQL's DDL only
	missingTable
	corrupt
)

var verdicts = map[cause]struct {
	kind   error
	format string
}{
	unreachable:  {fault.ErrTryAgain, "the SQL database did not answer (%w); check that it is up and reachable, then try again"},
	unavailable:  {fault.ErrTryAgain, "the SQL database is not ready (%w); check that it is the primary, and try again shortly"},
	contention:   {fault.ErrTryAgain, "the SQL database is busy with other writes (%w); try again shortly"},
	full:         {fault.ErrTryAgain, "the SQL database cannot write to its disk, which may be full (%w); make room or repair the disk, then try again"},
	denied:       {fault.ErrInvalid, "the SQL database refused this user (%w); check the name, the password and the user's rights"},
	noDatabase:   {fault.ErrInvalid, "cannot open the SQL database (%w); check its name or path, and create it if it is on a server"},
	untrusted:    {fault.ErrInvalid, "cannot secure the connection to the SQL database (%w); check the TLS options and the CA"},
	closed:       {fault.ErrInvalid, "%w; close the store before its SQL database, and join only open transactions"},
	badValue:     {fault.ErrInvalid, "the SQL database refused a value (%w); shorten it, or remove characters that are not text"},
	duplicate:    {fault.ErrConflict, "the SQL database already has this row (%w)"},
	missingTable: {fault.ErrDamaged, "one of Redoubt's SQL tables is missing or altered (%w); check that this is the right database, or restore it from a backup"},
	corrupt:      {fault.ErrDamaged, "the SQL database is unreadable (%w); check that this is the right one, or restore it from a backup"},
}

// postgresCauses holds SQLSTATEs, and their two-character classes.
var postgresCauses = map[string]cause{
	"08": unreachable, "57P01": unreachable, "57P02": unreachable,
	"57": unavailable, "53": unavailable, "25006": unavailable,
	"40001": contention, "40P01": contention, "55P03": contention,
	"53100": full, "58030": full,
	"28": denied, "42501": denied,
	"3D": noDatabase, "3F": noDatabase,
	"22": badValue, "23505": duplicate,
	"42P01": missingTable, "42703": missingTable,
	"XX001": corrupt, "XX002": corrupt,
}

var mysqlCauses = map[int]cause{
	1053: unreachable, 1927: unreachable, 4031: unreachable,
	1040: unavailable, 1047: unavailable, 1203: unavailable, 1226: unavailable, 1290: unavailable,
	1317: unavailable, 1792: unavailable, 1836: unavailable, 1969: unavailable, 3024: unavailable,
	1020: contention, 1205: contention, 1213: contention, 3101: contention,
	1021: full, 1114: full,
	1044: denied, 1045: denied, 1130: denied, 1142: denied, 1143: denied, 1227: denied, 1698: denied,
	1046: noDatabase, 1049: noDatabase, 3159: untrusted,
	1264: badValue, 1366: badValue, 1406: badValue, 1062: duplicate,
	1050: alreadyDone, 1051: alreadyDone, 1060: alreadyDone, 1061: alreadyDone, 1091: alreadyDone,
	1054: missingTable, 1146: missingTable, 1932: missingTable,
}

// messageCauses holds SQLite's own messages, which every driver for it passes on,
// and those of errors that we cannot name without importing a driver.
var messageCauses = []struct {
	text string
	cause
}{
	{"database is locked", contention},
	{"database table is locked", contention},
	{"UNIQUE constraint failed", duplicate},
	{"no such table", missingTable},
	{"no such column", missingTable},
	{"has no column named", missingTable},
	{"database or disk is full", full},
	{"disk I/O error", full},
	{"readonly database", denied},
	{"unable to open database file", noDatabase},
	{"file is not a database", corrupt},
	{"disk image is malformed", corrupt},
	{"sql: database is closed", closed},
	{"server does not support TLS", untrusted},
	{"server refused TLS", untrusted},
	{"invalid connection", unreachable},
	{"conn closed", unreachable},
}

// IsDuplicate reports whether err is the violation of a unique key.
func IsDuplicate(err error) bool { return causeOf(err) == duplicate }

type postgresError interface {
	error
	SQLState() string
}

func causeOf(err error) cause {
	if err == nil {
		return unknown
	}
	if pg, ok := errors.AsType[postgresError](err); ok {
		if c, ok := postgresCauses[pg.SQLState()]; ok {
			return c
		}
		return postgresCauses[fmt.Sprintf("%.2s", pg.SQLState())]
	}
	if number, ok := mysqlNumber(err); ok {
		return mysqlCauses[number]
	}
	if is[*tls.CertificateVerificationError](err) {
		return untrusted
	}
	if errors.Is(err, sql.ErrTxDone) {
		return closed
	}
	if is[net.Error](err) || errors.Is(err, driver.ErrBadConn) || errors.Is(err, sql.ErrConnDone) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return unreachable
	}
	for _, m := range messageCauses {
		if strings.Contains(err.Error(), m.text) {
			return m.cause
		}
	}
	return unknown
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// mysqlNumber reads the number from the start of the driver's own message, so
// that no value quoted in a message can pass for one.
func mysqlNumber(err error) (number int, ok bool) {
	switch wrapper := err.(type) { //nolint:errorlint // This walks the tree.
	case nil:
		return 0, false
	case interface{ Unwrap() error }:
		return mysqlNumber(wrapper.Unwrap())
	case interface{ Unwrap() []error }:
		for _, inner := range wrapper.Unwrap() {
			number, ok = mysqlNumber(inner)
			if ok {
				break
			}
		}
		return number, ok
	default:
		_, scanErr := fmt.Sscanf(err.Error(), "Error %d", &number)
		return number, scanErr == nil
	}
}

// classify gives a driver's error its kind and its remedy.
func classify(ctx context.Context, err error) error {
	switch {
	case err == nil, errors.Is(err, fault.ErrInvalid), errors.Is(err, fault.ErrTryAgain), errors.Is(err, fault.ErrDamaged):
		return err
	case ctx.Err() != nil:
		return interrupted(ctx)
	}
	cause := causeOf(err)
	if (cause == full || cause == unknown) && fault.IsDiskFull(err) {
		return fault.DiskFull("the SQL database", err)
	}
	if verdict, ok := verdicts[cause]; ok {
		return fault.Newf(verdict.kind, verdict.format, err)
	}
	return err
}

func interrupted(ctx context.Context) error {
	return fault.TryAgainf("stopped waiting for the SQL database: %w", ctx.Err())
}

// mayHaveRun reports whether a statement that failed with err may have been run.
func mayHaveRun(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return false
	}
	return causeOf(err) == unreachable || errors.Is(err, context.Canceled)
}

// outcomeUnknown drops err's own kind, which might outrank this one.
func outcomeUnknown(err error) error {
	if !errors.Is(err, fault.ErrTryAgain) {
		err = errors.New(err.Error())
	}
	return fault.Newf(fault.ErrOutcomeUnknown, "the write may or may not have been stored: %w", err)
}
