// Package gate tells gateways and handlers whether a request's visitor is
// blocked. docs/reference/gate.md is the contract.
package gate

import (
	"context"
	"io"
	"net/http"
	"strings"
)

const pathPrefix = "/gate/"

// Check reports whether a visitor is blocked. It runs on every request, from
// many goroutines.
type Check func(ctx context.Context, v Visitor) (blocked bool)

// Lists returns the check of a list, or nil if there is no such list. It is given the
// name as it came, which may be empty or invalid.
type Lists func(ctx context.Context, name string) Check

// Middleware answers 403 to blocked visitors, and passes on the others' requests
// untouched. It answers 400 to a trusted proxy that names no visitor, and 503 while
// lists, which is asked about name, returns nil.
func Middleware(lists Lists, name string, o Options) func(http.Handler) http.Handler {
	reader := NewReader(o)
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			check := lists(r.Context(), name)
			v, trusted := reader.Visitor(r)
			// Any visitor may send the header, so it is no reason to refuse one.
			if !trusted && (v.IP.IsPrivate() || v.IP.IsLoopback()) && !o.NoProxy && forwards(r) {
				o.Faults.Note(Untrusted, peerOf(r))
			}
			switch {
			case check == nil:
				o.Faults.Note(NoList, name)
				refuse(w, r, http.StatusServiceUnavailable, NoList)
			case trusted && !v.IP.IsValid():
				o.Faults.Note(NoVisitor, peerOf(r))
				refuse(w, r, http.StatusBadRequest, NoVisitor)
			case check(r.Context(), v):
				answer(w, r, http.StatusForbidden)
			default:
				next.ServeHTTP(w, r)
			}
		})
	}
}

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
func Handler(lists Lists, o Options) http.Handler {
	reader := NewReader(o)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !Matches(r) {
			http.Error(w, "the gate is at /gate/LIST", http.StatusNotFound)
			return
		}
		name := ListOf(r)
		check := lists(r.Context(), name)
		if check == nil {
			o.Faults.Note(NoList, name)
			refuse(w, r, http.StatusNotFound, NoList)
			return
		}
		v, trusted := reader.Visitor(r)
		if !trusted {
			o.Faults.Note(Untrusted, peerOf(r))
		}
		switch {
		case trusted && !v.IP.IsValid():
			o.Faults.Note(NoVisitor, peerOf(r))
			refuse(w, r, http.StatusBadRequest, NoVisitor)
		case check(r.Context(), v):
			answer(w, r, http.StatusForbidden)
		case !trusted && forwards(r):
			refuse(w, r, http.StatusBadRequest, Untrusted)
		default:
			answer(w, r, http.StatusOK)
		}
	})
}

// refuse repeats nothing of the request, since some gateways show the reply to the visitor.
func refuse(w http.ResponseWriter, r *http.Request, status int, cause Cause) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	answer(w, r, status)
	_, _ = io.WriteString(w, "Redoubt: "+cause.Advice()+"\n") // The client has gone.
}

// noStore is shared by all replies, to save each an allocation.
var noStore = []string{"no-store"}

func answer(w http.ResponseWriter, r *http.Request, status int) {
	header := w.Header()
	header["Cache-Control"] = noStore
	// To reuse an HTTP/1 connection, net/http waits for the body before it replies.
	// A gateway may pass on the visitor's Content-Length and never send one.
	if r.ContentLength != 0 && r.ProtoMajor == 1 {
		header.Set("Connection", "close")
	}
	w.WriteHeader(status)
}
