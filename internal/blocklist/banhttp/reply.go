package banhttp

import (
	"io"
	"net/http"
)

// Refuse replies with advice. It repeats nothing of the request, since some
// gateways show the reply to the visitor.
func Refuse(w http.ResponseWriter, r *http.Request, status int, cause Cause) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	Answer(w, r, status)
	_, _ = io.WriteString(w, "Redoubt: "+cause.Advice()+"\n") // The client has gone.
}

// noStore is shared by all replies, to save each an allocation.
var noStore = []string{"no-store"}

// Answer replies with a status that must not be cached.
func Answer(w http.ResponseWriter, r *http.Request, status int) {
	header := w.Header()
	header["Cache-Control"] = noStore
	// To reuse an HTTP/1 connection, net/http waits for the body before it replies.
	// A gateway may pass on the visitor's Content-Length and never send one.
	if r.ContentLength != 0 && r.ProtoMajor == 1 {
		header.Set("Connection", "close")
	}
	w.WriteHeader(status)
}
