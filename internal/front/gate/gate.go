// Package gate tells gateways whether a request's visitor is blocked.
// docs/reference/gate.md is the contract.
package gate

import (
	"context"
	"net/http"
	"strings"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/blocklist/banhttp"
)

const pathPrefix = "/gate/"

// Check reports whether a visitor is blocked. It runs on every request, from
// many goroutines.
type Check = func(ctx context.Context, v blocklist.Visitor) (blocked bool)

// Lists returns the check of a list, or nil if there is no such list. It is given the
// name as it came, which may be empty or invalid.
type Lists func(ctx context.Context, name string) Check

// Matches reports whether a request is for Handler. Ask before any ServeMux
// sees it: a mux redirects unclean paths, and part of the path is the visitor's.
func Matches(r *http.Request) bool {
	return strings.HasPrefix(r.URL.Path, pathPrefix)
}

// ListOf returns the name, as it came, in a request that Matches.
func ListOf(r *http.Request) string {
	name, _, _ := strings.Cut(r.URL.Path[len(pathPrefix):], "/")
	return name
}

// Handler answers 200 or 403 at /gate/LIST and all below it. It answers 404 for a list
// that does not exist and to what Matches refuses, and 400 if it cannot tell who the
// visitor is. None of those is a 5xx, on which gateways may let the visitor in.
func Handler(lists Lists, o banhttp.Options) http.Handler {
	reader := banhttp.NewReader(o)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !Matches(r) {
			http.Error(w, "the gate is at /gate/LIST", http.StatusNotFound)
			return
		}
		name := ListOf(r)
		check := lists(r.Context(), name)
		if check == nil {
			o.Faults.Note(banhttp.NoList, name)
			banhttp.Refuse(w, r, http.StatusNotFound, banhttp.NoList)
			return
		}
		v, trusted := reader.Visitor(r)
		if !trusted {
			o.Faults.Note(banhttp.Untrusted, banhttp.PeerOf(r))
		}
		switch {
		case trusted && !v.IP.IsValid():
			o.Faults.Note(banhttp.NoVisitor, banhttp.PeerOf(r))
			banhttp.Refuse(w, r, http.StatusBadRequest, banhttp.NoVisitor)
		case check(r.Context(), blocklist.Visitor(v)):
			banhttp.Answer(w, r, http.StatusForbidden)
		case !trusted && banhttp.Forwards(r):
			banhttp.Refuse(w, r, http.StatusBadRequest, banhttp.Untrusted)
		default:
			banhttp.Answer(w, r, http.StatusOK)
		}
	})
}
