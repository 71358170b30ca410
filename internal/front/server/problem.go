package server

import (
	"errors"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/api/blocklistapi"
	"github.com/redoubt/redoubt/internal/front/api/graphapi"
	"github.com/redoubt/redoubt/internal/front/api/seriesapi"
	"github.com/redoubt/redoubt/series"
)

// Report is the JSON form of an error, for the command line and the HTTP API alike.
type Report struct {
	Problem Problem `json:"error"`
}

// Problem says what went wrong, what to do next, and what was stored.
type Problem struct {
	Kind        string               `json:"kind" doc:"bad_input, not_found, conflict, too_large, unauthenticated, forbidden, try_again, outcome_unknown, damaged or internal"`
	Reason      string               `json:"reason,omitempty" doc:"For a conflict in a graph: blocked if one user blocks the other, or limit if a list is full. In a blocklist: stronger if keep_stronger refused the change"`
	Message     string               `json:"message"`
	Parameter   string               `json:"parameter,omitempty" doc:"The parameter, or the field of the body, that the message is about"`
	Position    *int                 `json:"position,omitempty" doc:"Where in a selector the fault is, in characters from 0"`
	Write       *PartialWrite        `json:"write,omitempty"`
	Import      *seriesapi.Imported  `json:"import,omitempty" doc:"The report of an import of points"`
	BlockImport *blocklistapi.Loaded `json:"block_import,omitempty" doc:"The report of an import into a blocklist"`
	GraphImport *graphapi.Loaded     `json:"graph_import,omitempty" doc:"The report of an import into a graph"`
	GraphApply  *graphapi.Applied    `json:"graph_apply,omitempty" doc:"What became of each change of a batch"`
	Copy        *seriesapi.Copied    `json:"copy,omitempty"`
	Removal     *series.Removal      `json:"removal,omitempty" doc:"What an alter that was refused would remove"`
}

// PartialWrite says what became of each point of a write that failed.
type PartialWrite struct {
	Stored       int              `json:"stored"`
	RefusedTotal int              `json:"refused_total,omitempty" doc:"How many points guards turned away"`
	Refused      []series.Refusal `json:"refused,omitempty" doc:"The first 1,000 of them"`
	NotStored    []int            `json:"not_stored,omitempty" doc:"Indexes of the other points that were not stored"`
	Unknown      []int            `json:"unknown,omitempty" doc:"Indexes of the points that may have been stored"`
}

// Each refusal carries a sentence, so all of them could dwarf the write itself.
const maxRefusals = 1000

func partialWrite(e *series.WriteError) *PartialWrite {
	listed := e.Refused[:min(len(e.Refused), maxRefusals)]
	return &PartialWrite{Stored: e.Stored, RefusedTotal: len(e.Refused), Refused: listed, NotStored: e.NotStored, Unknown: e.Unknown}
}

// ReportOf describes a non-nil error.
func ReportOf(err error) Report {
	p := Problem{
		Kind: fault.Classify(err).Name, Message: err.Error(), Parameter: fault.ParameterOf(err), Position: fault.PositionOf(err),
		Import: api.ReportIn[seriesapi.Imported](err), Copy: api.ReportIn[seriesapi.Copied](err),
		BlockImport: api.ReportIn[blocklistapi.Loaded](err), GraphImport: api.ReportIn[graphapi.Loaded](err),
		Reason: graphapi.Reason(err), GraphApply: api.ReportIn[graphapi.Applied](err),
	}
	if errors.Is(err, blocklist.ErrStronger) {
		p.Reason = "stronger"
	}
	// The caller of an import or a copy never saw the batch that a WriteError indexes.
	if failed, ok := errors.AsType[*series.WriteError](err); ok && p.Import == nil && p.Copy == nil {
		p.Write = partialWrite(failed)
	}
	if refused, ok := errors.AsType[*series.RemovalError](err); ok {
		p.Removal = &refused.Removal
	}
	return Report{p}
}
