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
	Format      string `query:"format" value:"name" doc:"csv (default) or jsonl"`
	OnlyFollows bool   `query:"only-follows" doc:"Leave out requests, blocks, mutes and private accounts"`
}

// JSONLines reports whether that is the format.
func (e Export) JSONLines() bool { return strings.EqualFold(e.Format, "jsonl") }

type exportedFollow struct {
	Follower string    `json:"follower"`
	Followee string    `json:"followee"`
	Time     time.Time `json:"time"`
}

// exportedEdge is of any other kind. It lacks a follow's fields, so that no reader takes it for one.
type exportedEdge struct {
	Kind string    `json:"kind"`
	From string    `json:"from"`
	To   string    `json:"to"`
	Time time.Time `json:"time"`
}

// Export streams every edge, in no set order.
func (s *Service) Export(ctx context.Context, name string, e Export, w io.Writer) error {
	switch csv := e.Format == "" || strings.EqualFold(e.Format, "csv"); {
	case e.JSONLines():
		lines := json.NewEncoder(w)
		lines.SetEscapeHTML(false)
		return s.db.Graph(name).AllEdges(ctx, func(edge graph.Edge) error {
			if edge.Kind == "follow" {
				return lines.Encode(exportedFollow{edge.From, edge.To, edge.Since})
			} else if e.OnlyFollows {
				return nil
			}
			return lines.Encode(exportedEdge{edge.Kind, edge.From, edge.To, edge.Since})
		})
	case csv && e.OnlyFollows:
		return s.db.Graph(name).ExportFollows(ctx, w)
	case csv:
		return s.db.Graph(name).Export(ctx, w)
	}
	return fault.Invalidf("--format %.40q is unknown; use csv or jsonl", e.Format)
}
