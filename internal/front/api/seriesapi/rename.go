package seriesapi

import (
	"context"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/series"
)

// Rename asks for other names or labels for the selected series.
type Rename struct {
	Selector     string   `query:"selector" flag:"-" doc:"A Prometheus selector; {} is every series" example:"temp{room=\"A1\"}"`
	Name         string   `query:"name" value:"name" doc:"The series' new name"`
	Labels       []string `query:"label,explode" value:"NAME=VALUE" doc:"A label to set, as NAME=VALUE, or to remove, as NAME=; repeatable"`
	RenameLabels []string `query:"rename-label,explode" value:"OLD=NEW" doc:"A label to give another name, as OLD=NEW; repeatable"`
	Merge        bool     `query:"merge" doc:"Let a series join one that exists, or several become one"`
	DryRun       bool     `query:"dry-run" doc:"Check and report, but change nothing"`
}

// Renamed is what a rename moved or, in a dry run, would.
type Renamed struct {
	Series    int        `json:"series"`
	Points    int64      `json:"points"`
	RolledUp  int        `json:"rolled_up,omitempty" doc:"Series that have times of which only rollups remain"`
	Examples  []Renaming `json:"examples" doc:"The first 20 series"`
	Rewritten int        `json:"rewritten,omitempty" doc:"Old names under which points have arrived since their series moved"`
	DryRun    bool       `json:"dry_run,omitempty"`
	Remark
}

// Renaming is a series' old and new name, with labels.
type Renaming struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// Rename can be repeated after an error.
func (s *Service) Rename(ctx context.Context, store string, r Rename) (Renamed, error) {
	const examples = 20
	if r.Selector == "" {
		return Renamed{}, fault.Invalidf("a rename needs a selector; {} picks every series")
	}
	sc, err := Scope{Selector: r.Selector}.parse(s.now(), boundsOptional)
	if err != nil {
		return Renamed{}, err
	}
	options := series.RenameOptions{Name: r.Name, Merge: r.Merge, DryRun: r.DryRun}
	if options.Labels, err = api.ParsePairs("--label", "NAME=VALUE", r.Labels); err != nil {
		return Renamed{}, err
	}
	if options.LabelNames, err = api.ParsePairs("--rename-label", "OLD=NEW", r.RenameLabels); err != nil {
		return Renamed{}, err
	}
	did, err := s.db.Store(store).Rename(ctx, sc.selector, options)
	if err != nil {
		return Renamed{}, err
	}
	renamed := Renamed{Series: len(did.Series), Points: did.Points, RolledUp: did.RolledUp, Examples: []Renaming{}, Rewritten: did.Rewritten, DryRun: r.DryRun}
	for _, one := range did.Series[:min(len(did.Series), examples)] {
		renamed.Examples = append(renamed.Examples, Renaming{one.From.String(), one.To.String()})
	}
	renamed.Remark, err = s.remark(ctx, store, sc, renamed.Series == 0)
	return renamed, err
}
