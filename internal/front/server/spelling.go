package server

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
)

// spelling is what a route calls that which is a flag on the command line.
type spelling struct{ name, inMessage string }

// spellingsOf returns them by operation and by flag. All routes must have been added.
func spellingsOf(spec *huma.OpenAPI) map[string]map[string]spelling {
	all := map[string]map[string]spelling{}
	for _, item := range spec.Paths {
		for _, op := range operationsOf(item) {
			byFlag := map[string]spelling{}
			if op.RequestBody != nil && op.RequestBody.Content["application/json"] != nil {
				for _, name := range fieldsOf(spec.Components.Schemas, op.RequestBody.Content["application/json"].Schema) {
					byFlag[strings.ReplaceAll(name, "_", "-")] = spelling{name, "the field " + name}
				}
			}
			for _, p := range op.Parameters {
				if p.In == "query" && p.Schema.Type == huma.TypeBoolean {
					byFlag[p.Name] = spelling{p.Name, "?" + p.Name + "=true"}
				} else if p.In == "query" {
					byFlag[p.Name] = spelling{p.Name, "?" + p.Name}
				}
			}
			all[op.OperationID] = byFlag
		}
	}
	return all
}

// fieldsOf names the members of a body that is an object, or some objects.
func fieldsOf(registry huma.Registry, schema *huma.Schema) (names []string) {
	if schema == nil {
		return nil
	} else if schema.Ref != "" {
		return fieldsOf(registry, registry.SchemaFromRef(schema.Ref))
	}
	for name := range schema.Properties {
		names = append(names, name)
	}
	for _, part := range slices.Concat(schema.OneOf, schema.AnyOf, []*huma.Schema{schema.Items}) {
		names = append(names, fieldsOf(registry, part)...)
	}
	return names
}

// mention finds a flag, or a Go name in brackets after one. It also finds what is in
// quotes, which is the caller's own text, so that nothing in it is taken for either.
var mention = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\B--([a-z][a-z-]*[a-z])(?: \([A-Z][a-z]+[A-Z.][\w.]*\))?`)

// respell has the message speak of a route's parameters. Flags that are not among them are the server's own, and stay.
func (p *Problem) respell(byFlag map[string]spelling) {
	p.Message = mention.ReplaceAllStringFunc(p.Message, func(found string) string {
		flag := mention.FindStringSubmatch(found)[1]
		if flag == "" {
			return found
		}
		p.Parameter = cmp.Or(p.Parameter, byFlag[flag].name)
		return cmp.Or(byFlag[flag].inMessage, "--"+flag)
	})
}
