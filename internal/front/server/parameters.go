package server

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// checkParameters refuses a query string of which any part would be ignored.
func checkParameters(ctx huma.Context, next func(huma.Context)) {
	r, w := humago.Unwrap(ctx)
	if err := checkQuery(r.URL.RawQuery, ctx.Operation().Parameters); err != nil {
		failureOf(err).write(w)
		return
	}
	next(ctx)
}

func checkQuery(rawQuery string, parameters []*huma.Param) error {
	given, err := url.ParseQuery(rawQuery)
	if err != nil {
		return fault.Invalidf("the query string is malformed (%w); percent-encode its values, as curl -G --data-urlencode does", err)
	}
	types := map[string]string{}
	for _, p := range parameters {
		if p.In == "query" {
			types[p.Name] = p.Schema.Type
		}
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		switch kind, known := types[name]; {
		case !known:
			names := strings.Join(slices.Sorted(maps.Keys(types)), ", ")
			return fault.Invalidf("%.80q is not a parameter of this route, which takes %s", name, cmp.Or(names, "none"))
		case len(given[name]) > 1 && kind != huma.TypeArray:
			return fault.Invalidf("?%s is given %d times; keep one", name, len(given[name]))
		case given.Get(name) == "" && kind == huma.TypeBoolean:
			return fault.Invalidf("?%s has no value; write %[1]s=true", name)
		// A paging loop may start with an empty cursor.
		case slices.Contains(given[name], "") && name != "cursor":
			return fault.Invalidf("?%s has no value; give one, or leave it out", name)
		}
	}
	return nil
}
