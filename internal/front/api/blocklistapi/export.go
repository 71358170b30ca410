package blocklistapi

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/front/api"
)

// Export asks for a list as a file.
type Export struct {
	blocklist.Filter
	Format string `query:"format" value:"name" doc:"plain (default), csv, nginx, haproxy, nft or ipset"`
}

// FileFormat returns the format that was asked for, or the default.
func (e Export) FileFormat() blocklist.Format {
	return cmp.Or(api.Word[blocklist.Format](e.Format), blocklist.Plain)
}

// Export writes the file, unless the caller already has it under one of the tags.
func (s *Service) Export(ctx context.Context, list string, e Export, w io.Writer, tags ...string) (blocklist.Exported, error) {
	if err := s.mirrors.Doubt(list); err != nil && !s.inSQL(ctx, list) {
		return blocklist.Exported{}, err
	}
	return s.db.List(list).ExportIfChanged(ctx, w, e.FileFormat(), anyCase(e.Filter), tags...)
}

// inSQL reports whether a list can be read whatever has become of Redis.
func (s *Service) inSQL(ctx context.Context, list string) bool {
	names, _ := s.db.ListsInSQL(ctx) // Then it cannot.
	return slices.Contains(names, list)
}
