package influx

import (
	"net/http"
	"regexp"
	"strconv"

	"github.com/redoubt/redoubt/internal/base/reach"
	"github.com/redoubt/redoubt/internal/front/ingest"
)

// open reports whether the stores are, and replies if not.
func (h *Handler) open(w http.ResponseWriter, r *http.Request) bool {
	_, failure := h.receiver.DB()
	if failure != nil {
		h.fail(w, r, failure)
	}
	return failure == nil
}

func (h *Handler) ping(w http.ResponseWriter, r *http.Request, _ string) {
	switch verbose, _ := strconv.ParseBool(r.URL.Query().Get("verbose")); {
	case !h.open(w, r):
	case verbose:
		reply(w, http.StatusOK, map[string]string{"version": version})
	default:
		replyEmpty(w)
	}
}

func (h *Handler) health(w http.ResponseWriter, r *http.Request, _ string) {
	if h.open(w, r) {
		reply(w, http.StatusOK, map[string]string{"name": "redoubt", "status": "pass", "message": "ready for writes", "version": version})
	}
}

func (h *Handler) ready(w http.ResponseWriter, r *http.Request, _ string) {
	if h.open(w, r) {
		reply(w, http.StatusOK, map[string]string{"status": "ready"})
	}
}

var (
	createDatabase = regexp.MustCompile(`(?i)^\s*CREATE\s+DATABASE\s+(?:"(?:[^"\\]|\\.)+"|[^\s";]+)(\s+WITH\s[^;]+)?[\s;]*$`)
	showDatabases  = regexp.MustCompile(`(?i)^\s*SHOW\s+DATABASES[\s;]*$`)
)

// result is the answer to one InfluxQL statement.
type result struct {
	Statement int       `json:"statement_id"`
	Series    []table   `json:"series,omitempty"`
	Messages  []message `json:"messages,omitempty"`
}

type table struct {
	Name    string     `json:"name"`
	Columns []string   `json:"columns"`
	Values  [][]string `json:"values,omitempty"`
}

type message struct {
	Level string `json:"level"`
	Text  string `json:"text"`
}

// query creates nothing: a database that names no store stands for the default one.
func (h *Handler) query(w http.ResponseWriter, r *http.Request, _ string) {
	const maxForm = 64 << 10
	db, failure := h.receiver.DB()
	if failure != nil {
		h.fail(w, r, failure)
		return
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxForm)
	statement := r.FormValue("q")
	var answer result
	if create := createDatabase.FindStringSubmatch(statement); create != nil {
		if create[1] != "" {
			answer.Messages = []message{{"warning", "WITH is ignored; set a store's retention with redoubt series alter"}}
		}
	} else if showDatabases.MatchString(statement) {
		names, err := db.Stores(r.Context())
		if err != nil {
			h.fail(w, r, ingest.Outage(err))
			return
		}
		answer.Series = []table{{Name: "databases", Columns: []string{"name"}}}
		for _, name := range reach.Of(r.Context()).Filter(reach.Series, names) {
			answer.Series[0].Values = append(answer.Series[0].Values, []string{name})
		}
	} else {
		// The statement is not quoted back, since CREATE USER has a password.
		h.Refuse(w, r, http.StatusBadRequest, "q must be one CREATE DATABASE or SHOW DATABASES, of up to 64 KiB; to read points, use PromQL at /api/v1/query")
		return
	}
	reply(w, http.StatusOK, map[string][]result{"results": {answer}})
}
