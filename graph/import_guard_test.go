package graph_test

import (
	"strings"
	"testing"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

func TestAPartOfTheGraphReplacesItOnlyByForce(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		g := s.create(graph.Settings{})
		importText(t, g, graph.ImportOptions{}, "1 2\n1 3\n1 4\n1 5\n2 1\n2 3\n2 4\n")
		whole := s.edges(g)
		for _, dryRun := range []bool{true, false} {
			im := g.Import(graph.ImportOptions{Replace: true, DryRun: dryRun})
			wantError(t, im.ReadFile("part", strings.NewReader("1 2\n"), graph.FileOptions{}), nil)
			wantError(t, errorOf(im.Commit(t.Context())), graph.ErrInvalid)
		}
		want(t, "after the refusals", s.edges(g), whole)
		importText(t, g, graph.ImportOptions{Replace: true, Force: true}, "1 2\n")
		want(t, "after force", s.edges(g), "1>2@0")
	})
}
