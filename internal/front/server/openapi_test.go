package server

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/danielgtaylor/huma/v2"
)

// operations returns them by their patterns in the mux.
func (f fixture) operations() map[string]*huma.Operation {
	all := map[string]*huma.Operation{}
	for _, item := range f.server.api.OpenAPI().Paths {
		for _, op := range operationsOf(item) {
			all[op.Method+" "+op.Path] = op
		}
	}
	return all
}

// checkDescribed validates a reply against its operation's schema.
func (f fixture) checkDescribed(r *http.Request, w *httptest.ResponseRecorder) {
	f.Helper()
	op := f.operations()[r.Pattern]
	if op == nil {
		if strings.Contains(r.Pattern, " /v1/") {
			f.Errorf("%s is not described", r.Pattern)
		}
		return
	}
	response := op.Responses[strconv.Itoa(w.Code)]
	if w.Code >= http.StatusBadRequest {
		response = cmp.Or(response, op.Responses["default"])
	}
	if response != nil && w.Code == http.StatusNotModified {
		return
	}
	mediaType, _, _ := strings.Cut(w.Header().Get("Content-Type"), ";")
	if response == nil || response.Content[mediaType] == nil {
		f.Errorf("%s is not described as giving %d in %s", r.Pattern, w.Code, mediaType)
		return
	} else if mediaType != "application/json" {
		return
	}
	var body any
	var result huma.ValidateResult
	err := json.Unmarshal(w.Body.Bytes(), &body)
	huma.Validate(f.server.api.OpenAPI().Components.Schemas, response.Content[mediaType].Schema, huma.NewPathBuffer(nil, 0), huma.ModeReadFromServer, body, &result)
	if err != nil || len(result.Errors) > 0 {
		f.Errorf("%s gave %.300s, which is not as described: %v %v", r.Pattern, w.Body, err, result.Errors)
	}
}

func TestDescription(t *testing.T) {
	f := start(t)
	for _, want := range []string{"/v1/series/{store}/write", "PATCH", "/api/v1/query_range"} {
		f.call("GET /routes", "", 200, want)
	}
	for _, want := range []string{`"name":"Idempotency-Key"`, `"name":"time-column"`, `"$ref":"#/components/schemas/NewPoint"`, `"text/csv"`, `{"bearer":["admin"]}`} {
		f.call("GET /openapi.json", "", 200, want)
	}
}
