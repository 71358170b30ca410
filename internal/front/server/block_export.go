package server

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/front/api/blocklistapi"
)

// leftOutHeader counts the entries that an export's format cannot express.
const leftOutHeader = "Redoubt-Left-Out"

type listExportInput struct {
	InList
	Exchange
	blocklistapi.Export
	Tags string `header:"If-None-Match" doc:"The ETag of an earlier export"`
}

func (s *Server) addListExportRoute() {
	op := blockOp("export", get, "/{list}/export", "Export entries as plain text, CSV, or rules for a proxy or a firewall")
	exportRoute(s, op, s.exportList, &huma.Response{
		Description: "The entries", Content: fileContent(plainType, csvType),
		Headers: map[string]*huma.Param{
			leftOutHeader: {Description: "How many entries the format cannot express, or allowances cover", Schema: &huma.Schema{Type: huma.TypeInteger}},
			"ETag":        {Description: "Holds until the list changes or an entry expires", Schema: &huma.Schema{Type: huma.TypeString}},
		},
	})
	s.api.OpenAPI().Paths[op.Path].Get.Responses["304"] = &huma.Response{Description: "The ETag still holds"}
}

func (s *Server) exportList(ctx context.Context, in *listExportInput) {
	mediaType := plainType
	if in.FileFormat() == blocklist.CSV {
		mediaType = csvType
	}
	s.sendFile(ctx, "block-export", in.Exchange, mediaType, func(w io.Writer) error {
		// The store has the whole list in memory anyway, and the headers must precede the file.
		file := meteredBuffer{memory: budget.Of(ctx).Meter()}
		// What is not a tag, between the quotes, matches none.
		done, err := s.config.Block.Export(ctx, in.List, in.Export, &file, strings.Split(in.Tags, `"`)...)
		if err != nil {
			return err
		}
		// It is weak, since a firewall's timeouts count from the time of the export.
		in.w.Header().Set("ETag", `W/"`+done.Tag+`"`)
		in.w.Header().Set("Cache-Control", "private, no-cache")
		if done.Unchanged {
			in.w.Header().Del("Content-Type")
			in.w.WriteHeader(http.StatusNotModified)
			return nil
		}
		in.w.Header().Set(leftOutHeader, strconv.Itoa(done.Left))
		in.w.Header().Set("Content-Length", strconv.Itoa(len(file.bytes)))
		for part := range slices.Chunk(file.bytes, fileBuffer) {
			if _, err := w.Write(part); err != nil {
				return err
			}
		}
		return nil
	})
}
