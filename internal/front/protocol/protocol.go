// Package protocol is how another program's HTTP protocol plugs into the server.
package protocol

import "net/http"

// Access is the scope that a route's caller must have.
type Access string

const (
	// Open routes need no token: they tell only that the server is there.
	Open  Access = ""
	Read  Access = "read"
	Write Access = "write"
	Admin Access = "admin"
)

// Route is served at Path, a ServeMux pattern, and under /stores/STORE/.
type Route struct {
	Method, Path, Summary string
	Access                Access
	// SecretParameter, if set, names a query parameter that may hold the token.
	SecretParameter string
	// Serve gets the store that the path names, which the caller reaches. If that is "",
	// Serve must check the caller's reach on whichever store it picks.
	Serve func(w http.ResponseWriter, r *http.Request, store string)
}

// Handler is one protocol.
type Handler interface {
	Routes() []Route
	// Refuse writes an error in the shape that the protocol's clients read.
	Refuse(w http.ResponseWriter, r *http.Request, status int, message string)
}
