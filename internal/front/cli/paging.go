package cli

import (
	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/internal/front/api"
)

// paging is the flags that choose one page, or all.
type paging struct {
	api.Page
	all bool
}

func (p *paging) addFlags(cmd *cobra.Command) {
	addFlags(cmd.Flags(), &p.Page)
	cmd.Flags().BoolVar(&p.all, "all", false, "list every page")
	cmd.MarkFlagsMutuallyExclusive("all", "limit")
}

// walk fetches the chosen pages, and returns the cursor of what is left.
func (p paging) walk(fetch func(api.Page) (next string, err error)) (next string, err error) {
	if p.all {
		p.Limit = api.MaxLimit
	}
	for {
		p.Cursor, err = fetch(p.Page)
		if err != nil || !p.all || p.Cursor == "" {
			return p.Cursor, err
		}
	}
}

// offerNext says how to get the next page, if there is one.
func (a *app) offerNext(cursor string) {
	if cursor != "" && !a.settings.json {
		a.note("there is more; continue with --cursor %s", cursor)
	}
}
