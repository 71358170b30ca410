package blocklist

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/sqlsource"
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
		input := InputReport{Name: "the query", Format: "sql"}
		notes, err := sqlsource.Read(ctx, db, sqlsource.Query{
			Text: cmp.Or(query, defaultQuery), Zone: im.options.Zone, Example: "SELECT 'ip' AS type, address AS value FROM bans",
			Required: []string{"type", "value"}, Optional: []string{"reason", "operator", "status", "created_at", "expires_at"},
			Created: "created_at", Expires: "expires_at",
		}, func(row sqlsource.Row) error { return im.adoptRow(&input, row) })
		if err != nil {
			return err
		}
		input.Notes = slices.Concat(notes, input.Notes)
		return im.adopted(input)
	})
}

var adoptedKinds = map[string]Kind{"1": IP, "2": User, "3": Device, "ip": IP, "user": User, "device": Device}

func (im *Import) adoptRow(input *InputReport, row sqlsource.Row) error {
	line := row.Number
	kind := adoptedKinds[strings.ToLower(strings.TrimSpace(row.Text("type")))]
	status := strings.ToLower(strings.TrimSpace(row.Text("status")))
	if status == "0" || status == "false" || status == "\x00" { // The last is MySQL's BIT.
		if kind != "" {
			bans := classOf(ban.Kind(kind), ban.Ban)
			im.scope[bans] = true
			im.lifted[bans]++
		}
		input.Skipped++
		if len(input.Skips) < table.MaxRemarks {
			input.Skips = append(input.Skips, Remark{Line: line, Text: fmt.Sprintf("%.100q is lifted", row.Text("value"))})
		}
		return nil
	}
	if strings.Trim(status, "0123456789\x01") != "" && status != "true" {
		return fault.Invalidf("row %d has the status %.40q, which may or may not mean lifted; make the query give 0 or 1", line, row.Text("status"))
	}
	e := Entry{
		Kind: kind, Value: row.Text("value"),
		Reason: fit(input, row.Text("reason"), ban.MaxReasonBytes), Operator: fit(input, strings.Join(strings.Fields(row.Text("operator")), " "), ban.MaxOperatorBytes),
	}
	if kind == "" {
		return im.adopt(input, line, e, fault.Invalidf("the type %.40q is not 1, 2, 3, ip, user or device", row.Text("type")))
	}
	if zone := row.ExpiryInDoubt(); zone != "" {
		return fault.Invalidf("the expiry in row %d has no time zone, and the database's is %s; say which zone it was written in, as with --tz UTC or --tz America/Los_Angeles",
			line, zone)
	}
	var err error
	e.Created, _ = row.Created() // A ban must not be lost for want of its date.
	e.Expires, err = row.Expires()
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
