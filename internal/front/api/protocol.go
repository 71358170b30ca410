package api

import (
	"net/http"

	"github.com/redoubt/redoubt/internal/front/auth"
)

// Route is served at Path, a ServeMux pattern, and under /stores/STORE/.
type Route struct {
	Method, Path, Summary string
	Access                auth.Access
	// SecretParameter, if set, names a query parameter that may hold the token.
	SecretParameter string
	// Serve gets the store that the path names, which the caller reaches. If that is "",
	// Serve must check the caller's reach on whichever store it picks.
	Serve func(w http.ResponseWriter, r *http.Request, store string)
}

// Protocol is the HTTP protocol of another program, such as Prometheus.
type Protocol interface {
	Routes() []Route
	// Refuse writes an error in the shape that the protocol's clients read.
	Refuse(w http.ResponseWriter, r *http.Request, status int, message string)
}
