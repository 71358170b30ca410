// Package influx receives InfluxDB's line protocol on its v1, v2 and v3 routes, and
// answers the calls that its clients make before they write.
package influx

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/auth"
	"github.com/redoubt/redoubt/internal/front/ingest"
)

// version is that of the InfluxDB which has the v1 and v2 routes. Clients choose
// their calls by it.
const version = "1.8.0"

// Config is what a Handler stands on.
type Config = ingest.Config

// Handler is the protocol.
type Handler struct{ receiver *ingest.Receiver }

// New returns a Handler, and registers its metrics.
func New(config Config) *Handler { return &Handler{ingest.NewReceiver("influx", config)} }

// Routes returns the routes. /query needs only the scope that a collector's token has.
func (h *Handler) Routes() []api.Route {
	const query = "InfluxQL's CREATE DATABASE and SHOW DATABASES, for collectors that start with them"
	return []api.Route{
		{Method: http.MethodPost, Path: "/write", Summary: "Influx line protocol, v1", Access: auth.Write, SecretParameter: "p", Serve: h.write},
		{Method: http.MethodPost, Path: "/api/v2/write", Summary: "Influx line protocol, v2", Access: auth.Write, Serve: h.write},
		{Method: http.MethodPost, Path: "/api/v3/write_lp", Summary: "Influx line protocol, v3", Access: auth.Write, Serve: h.writeV3},
		{Method: http.MethodGet, Path: "/query", Summary: query, Access: auth.Write, SecretParameter: "p", Serve: h.query},
		{Method: http.MethodPost, Path: "/query", Summary: query, Access: auth.Write, SecretParameter: "p", Serve: h.query},
		{Method: http.MethodGet, Path: "/ping", Summary: "Influx clients' check of the connection", Access: auth.Open, Serve: h.ping},
		{Method: http.MethodGet, Path: "/health", Summary: "Influx clients' check of health", Access: auth.Open, Serve: h.health},
		{Method: http.MethodGet, Path: "/ready", Summary: "Influx clients' check of readiness", Access: auth.Open, Serve: h.ready},
	}
}

// Refuse writes an error in the shape of the API version that r uses.
func (h *Handler) Refuse(w http.ResponseWriter, r *http.Request, status int, message string) {
	h.fail(w, r, &ingest.Failure{Status: status, Message: message})
}

var errorCodes = map[int]string{
	http.StatusBadRequest:            "invalid",
	http.StatusUnauthorized:          "unauthorized",
	http.StatusForbidden:             "forbidden",
	http.StatusNotFound:              "not found",
	http.StatusMethodNotAllowed:      "method not allowed",
	http.StatusRequestEntityTooLarge: "request too large",
	http.StatusUnsupportedMediaType:  "unsupported media type",
	http.StatusUnprocessableEntity:   "unprocessable entity",
	http.StatusTooManyRequests:       "too many requests",
	http.StatusServiceUnavailable:    "unavailable",
}

func (h *Handler) fail(w http.ResponseWriter, r *http.Request, f *ingest.Failure) {
	f.SetRetryAfter(w.Header())
	if isV2(r) {
		reply(w, f.Status, map[string]string{"code": cmp.Or(errorCodes[f.Status], "internal error"), "message": f.Message})
	} else {
		reply(w, f.Status, map[string]string{"error": f.Message})
	}
}

func isV2(r *http.Request) bool {
	path := r.URL.Path
	return strings.HasSuffix(path, "/api/v2/write") || strings.HasSuffix(path, "/health") || strings.HasSuffix(path, "/ready")
}

func identify(w http.ResponseWriter) {
	w.Header().Set("X-Influxdb-Version", version)
	w.Header().Set("X-Influxdb-Build", "Redoubt")
}

func replyEmpty(w http.ResponseWriter) {
	identify(w)
	w.WriteHeader(http.StatusNoContent)
}

func reply[T any](w http.ResponseWriter, status int, body T) {
	identify(w)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The client has gone.
}
