package blocklist

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/files/table"
)

// defaultQuery fits the table that most hand-made blocklists have.
const defaultQuery = "SELECT type, value, reason, operator, status, created_at FROM blacklist"

// ReadQuery takes the rows of a query, which it runs read-only, as bans. With
// [ImportOptions.Replace], doing it again catches up.
//
// The columns go by name. It needs value, and type: 1, 2 or 3, or else ip, user or
// device. It may have reason, operator, created_at, expires_at, and status, where 0
// or false means lifted. An empty query is the following, which speaks for all three
// kinds even if it has no row of one:
//
//	SELECT type, value, reason, operator, status, created_at FROM blacklist
//
// A time with no offset is in [ImportOptions.Zone]. If that is nil and the database's
// session is not in UTC, the time may be in either zone, so such an expiry is refused.
func (im *Import) ReadQuery(ctx context.Context, db *sql.DB, query string) error {
	return im.attempt(func() error {
		if query == "" {
			im.scope.addBans()
		}
		times, err := newQueryTimes(ctx, db, im.options.Zone)
		if err != nil {
			return err
		}
		tx, err := db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
		if err != nil {
			return unreachableOrigin(err)
		}
		defer tx.Rollback() //nolint:errcheck // There is nothing to keep.
		rows, err := times.query(ctx, tx, cmp.Or(query, defaultQuery))
		if err != nil {
			return err
		}
		defer rows.Close()
		var row adoptedRow
		cells, err := row.cells(rows)
		input := InputReport{Name: "the query", Format: "sql", Notes: times.notes}
		for line := 1; err == nil && rows.Next(); line++ {
			err = rows.Scan(cells...)
			if err == nil {
				err = im.adoptRow(&input, line, row, times)
			}
		}
		if err != nil {
			return err
		}
		if err := rows.Err(); err != nil {
			return fault.TryAgainf("the query broke off (%w), and nothing was stored; try again", err)
		}
		return im.adopted(input)
	})
}

type adoptedRow struct{ kind, value, reason, operator, status, created, expires sql.NullString }

// cells returns where each of the query's columns goes.
func (r *adoptedRow) cells(rows *sql.Rows) ([]any, error) {
	known := map[string]*sql.NullString{
		"type": &r.kind, "value": &r.value, "reason": &r.reason, "operator": &r.operator,
		"status": &r.status, "created_at": &r.created, "expires_at": &r.expires,
	}
	names, err := rows.Columns()
	var cells []any
	for _, name := range names {
		cell := known[strings.ToLower(name)]
		delete(known, strings.ToLower(name))
		if cell == nil {
			// It may be one that says which rows count.
			return nil, fault.Invalidf("the query's column %.80q is unknown or repeated; leave it out, or name it with AS: type, value, reason, operator, status, created_at or expires_at", name)
		}
		cells = append(cells, cell)
	}
	if err == nil && (known["type"] != nil || known["value"] != nil) {
		err = fault.Invalidf("the query needs the columns type and value, as in SELECT 'ip' AS type, address AS value FROM bans")
	}
	return cells, err
}

var adoptedKinds = map[string]Kind{"1": IP, "2": User, "3": Device, "ip": IP, "user": User, "device": Device}

func (im *Import) adoptRow(input *InputReport, line int, row adoptedRow, times *queryTimes) error {
	kind := adoptedKinds[strings.ToLower(strings.TrimSpace(row.kind.String))]
	status := strings.ToLower(strings.TrimSpace(row.status.String))
	if status == "0" || status == "false" || status == "\x00" { // The last is MySQL's BIT.
		if kind != "" {
			bans := classOf(ban.Kind(kind), ban.Ban)
			im.scope[bans] = true
			im.lifted[bans]++
		}
		input.Skipped++
		if len(input.Skips) < table.MaxRemarks {
			input.Skips = append(input.Skips, Remark{Line: line, Text: fmt.Sprintf("%.100q is lifted", row.value.String)})
		}
		return nil
	}
	if strings.Trim(status, "0123456789\x01") != "" && status != "true" {
		return fault.Invalidf("row %d has the status %.40q, which may or may not mean lifted; make the query give 0 or 1", line, row.status.String)
	}
	e := Entry{
		Kind: kind, Value: row.value.String,
		Reason: fit(input, row.reason.String, ban.MaxReasonBytes), Operator: fit(input, strings.Join(strings.Fields(row.operator.String), " "), ban.MaxOperatorBytes),
	}
	if kind == "" {
		return im.adopt(input, line, e, fault.Invalidf("the type %.40q is not 1, 2, 3, ip, user or device", row.kind.String))
	}
	if times.inDoubt(row.expires.String) {
		return fault.Invalidf("the expiry in row %d has no time zone, and the database's is %s; say which zone it was written in, as with --tz UTC or --tz America/Los_Angeles",
			line, times.sessionZone)
	}
	var err error
	e.Created, _ = times.created.parse(row.created.String) // A ban must not be lost for want of its date.
	e.Expires, err = times.expires.parse(row.expires.String)
	return im.adopt(input, line, e, err)
}

// fit cuts text to a limit, since a ban must not be lost for the length of its reason.
func fit(input *InputReport, text string, limit int) string {
	const note = "some reasons or operators were shortened, or had bytes that are not text"
	fitted := strings.ToValidUTF8(strings.ReplaceAll(text[:min(len(text), limit)], "\x00", ""), "")
	if fitted != text && !slices.Contains(input.Notes, note) {
		input.Notes = append(input.Notes, note)
	}
	return fitted
}
