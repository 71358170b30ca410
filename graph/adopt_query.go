package graph

import (
	"cmp"
	"context"
	"database/sql"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/sqlsource"
	"github.com/redoubt/redoubt/internal/files/edgefile"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// ReadQuery takes the rows of a query, which it runs read-only. With [ImportOptions.Replace],
// doing it again catches up with unfollows too.
//
// The columns go by name. It needs follower and followee. It may have created_at, and kind:
// follow, request, block, mute, or private, which needs no followee. A query that speaks of blocks,
// mutes or requests must have a kind.
//
//	SELECT user_id AS follower, target_id AS followee, created_at FROM follows
//
// A time with no offset is in zone, or if that is nil, in that of the database's session.
func (im *Import) ReadQuery(ctx context.Context, db *sql.DB, query string, zone *time.Location) error {
	return im.attempt(func() (err error) {
		input := InputReport{Name: "the query", Format: "sql"}
		doubted := edgefile.MayNotBeFollows(query)
		input.Notes, err = sqlsource.Read(ctx, db, sqlsource.Query{
			Text: query, Zone: zone, Example: "SELECT user_id AS follower, target_id AS followee FROM follows",
			Required: []string{"follower", "followee"}, Optional: []string{"kind", "created_at"}, Created: "created_at",
		}, func(row sqlsource.Row) error {
			if doubted && !row.Has("kind") {
				return fault.Invalidf("the query speaks of blocks, mutes or requests, so its rows may not be follows; say what they are with a column such as 'follow' AS kind or 'block' AS kind")
			}
			e, timed, err := edgeOfRow(row)
			return im.adopt(&input, row.Number, e, timed, err)
		})
		if err != nil {
			return err
		} else if input.Read == 0 && input.Bad > 0 {
			return fault.Invalidf("the query has nothing that can be read (nothing was stored): %s", input.Faults[0].Text)
		}
		im.report.Inputs = append(im.report.Inputs, input)
		return nil
	})
}

func edgeOfRow(row sqlsource.Row) (e follow.Edge, timed bool, err error) {
	if row.Has("kind") {
		e.Kind, err = edgefile.ParseKind(strings.TrimSpace(row.Text("kind")))
	}
	follower, followee := row.Text("follower"), row.Text("followee")
	created, timeErr := row.Created()
	if err := cmp.Or(err, timeErr, edgefile.CheckID(follower), edgefile.CheckID(followee)); err != nil {
		return e, false, err
	}
	if !created.IsZero() {
		if e.Since, err = follow.SecondsAt(created); err != nil {
			return e, false, err
		}
	}
	e, err = follow.NewEdge(e.Kind, follower, followee, e.Since)
	return e, !created.IsZero(), err
}
