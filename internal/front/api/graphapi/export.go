package graphapi

import (
	"context"
	"encoding/json"
	"io"
	"strings"
	"time"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/fault"
)

// Export asks for a graph as a file.
type Export struct {
	Format string `query:"format" value:"name" doc:"csv (default) or jsonl"`
}

// JSONLines reports whether that is the format.
func (e Export) JSONLines() bool { return strings.EqualFold(e.Format, "jsonl") }

type exportedFollow struct {
	Follower string    `json:"follower"`
	Followee string    `json:"followee"`
	Time     time.Time `json:"time"`
}

// Export streams every follow, in no set order.
func (s *Service) Export(ctx context.Context, name string, e Export, w io.Writer) error {
	switch {
	case e.JSONLines():
		lines := json.NewEncoder(w)
		lines.SetEscapeHTML(false)
		return s.db.Graph(name).Edges(ctx, func(follower string, followee graph.Link) error {
			return lines.Encode(exportedFollow{follower, followee.ID, followee.Since})
		})
	case e.Format == "", strings.EqualFold(e.Format, "csv"):
		return s.db.Graph(name).Export(ctx, w)
	}
	return fault.Invalidf("--format %.40q is unknown; use csv or jsonl", e.Format)
}
