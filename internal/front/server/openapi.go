package server

import (
	"io"
	"net/http"
	"reflect"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/doctor"
	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/api/blocklistapi"
	"github.com/redoubt/redoubt/internal/front/api/graphapi"
	"github.com/redoubt/redoubt/internal/front/api/seriesapi"
)

func newAPI(mux *http.ServeMux) huma.API {
	config := huma.DefaultConfig("Redoubt", "1")
	// The docs page would load scripts from a CDN, and the hook adds $schema to replies.
	config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", nil
	config.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{
		"bearer": {Type: "http", Scheme: "bearer", Description: "Needed if the server has --tokens. The scope admin has the others too"},
		"basic":  {Type: "http", Scheme: "basic", Description: "The token is the password, with any user name"},
	}
	format := huma.Format{Marshal: writeReply, Unmarshal: huma.DefaultJSONFormat.Unmarshal}
	config.Formats = map[string]huma.Format{"application/json": format, "json": format}
	config.OnAddOperation = append(config.OnAddOperation, describeAccess)
	// These types encode themselves, so each is described by a stand-in.
	schemas := config.Components.Schemas
	describeAs[seriesapi.Time, time.Time](schemas)
	describeAs[seriesapi.Value, numberOrString](schemas)
	describeAs[api.Scalar, numberOrString](schemas)
	describeAs[seriesapi.Points, []point](schemas)
	describeAs[seriesapi.Buckets, []bucket](schemas)
	describeAs[blocklistapi.Value, textOrBytes](schemas)
	describeAs[graphapi.ID, textOrInteger](schemas)
	return humago.New(mux, config)
}

// writeReply sends a query's answer in parts, so that the work ends when the caller leaves.
func writeReply(w io.Writer, reply any) error {
	if answer, ok := reply.(seriesapi.Answer); ok {
		return answer.WriteJSON(w)
	}
	return huma.DefaultJSONFormat.Marshal(w, reply)
}

// schemaName keeps the blocklists' and the graphs' types apart from others of the same name.
func schemaName(t reflect.Type, hint string) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch t.PkgPath() {
	case packageOf[blocklistapi.Service](), packageOf[blocklist.DB]():
		return "Block" + t.Name()
	case packageOf[graphapi.Service](), packageOf[graph.DB]():
		return "Graph" + t.Name()
	case packageOf[doctor.Report]():
		return "Doctor" + t.Name()
	}
	return huma.DefaultSchemaNamer(t, hint)
}

func packageOf[T any]() string { return reflect.TypeFor[T]().PkgPath() }

func describeAs[T, StandIn any](schemas huma.Registry) {
	schemas.RegisterTypeAlias(reflect.TypeFor[T](), reflect.TypeFor[StandIn]())
}

type numberOrString struct{}

func (numberOrString) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{OneOf: []*huma.Schema{{Type: huma.TypeNumber}, {Type: huma.TypeString}}}
}

type textOrInteger struct{}

func (textOrInteger) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{OneOf: []*huma.Schema{{Type: huma.TypeString}, {
		Type: huma.TypeInteger, Description: "Stands for its digits, however many. It may have no fraction and no exponent",
	}}}
}

type textOrBytes struct{}

func (textOrBytes) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{OneOf: []*huma.Schema{{Type: huma.TypeString}, {
		Type: huma.TypeObject, Description: "An id that is not UTF-8, or has U+FFFD", Required: []string{"base64"},
		Properties: map[string]*huma.Schema{"base64": {Type: huma.TypeString, ContentEncoding: "base64"}},
	}}}
}

type point struct {
	Time  seriesapi.Time  `json:"time"`
	Value seriesapi.Value `json:"value" doc:"A number, or Inf, -Inf, NaN or NaN(0x…) as a string"`
}

type bucket struct{}

func (bucket) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{
		Type:        huma.TypeObject,
		Description: "The bucket's first instant, and a member for each aggregation: null where it is undefined",
		Required:    []string{"time"},
		Properties:  map[string]*huma.Schema{"time": {Type: huma.TypeString, Format: "date-time"}},
		AdditionalProperties: &huma.Schema{
			OneOf: []*huma.Schema{{Type: huma.TypeNumber}, {Type: huma.TypeString}, {Type: "null"}},
		},
	}
}

func schemaOf[T any](routes huma.API) *huma.Schema {
	return routes.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[T](), true, "")
}

func jsonContent(schema *huma.Schema) map[string]*huma.MediaType {
	return map[string]*huma.MediaType{"application/json": {Schema: schema}}
}

func fileContent(mediaTypes ...string) map[string]*huma.MediaType {
	content := map[string]*huma.MediaType{}
	for _, name := range mediaTypes {
		content[name] = &huma.MediaType{Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}}
	}
	return content
}
