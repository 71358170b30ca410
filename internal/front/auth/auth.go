// Package auth is the tokens with which callers of the server say who they are, and
// the reloading of those and other credentials from their files.
package auth

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/reach"
)

// Access is the scope that a route's caller must have.
type Access string

const (
	// Open routes need no token: they tell only that the server is there.
	Open  Access = ""
	Read  Access = "read"
	Write Access = "write"
	Admin Access = "admin"
)

// Token is a name for a secret, and what its holder may do.
type Token struct {
	Name   string      `json:"name"`
	Scopes []Access    `json:"scopes"`
	On     reach.Reach `json:"on"`

	// Suspended is set if the file cannot be used and no longer has the token. It may have
	// been revoked, or the file may be in the middle of being saved.
	Suspended bool `json:"-"`

	digest [sha256.Size]byte
	// written is the digest or the secret, as the file has it.
	written string
}

// Allows reports whether the token has a scope. Admin has all; write does not have
// read, so that a collector's token reveals nothing.
func (t Token) Allows(scope Access) bool {
	return scope == Open || slices.Contains(t.Scopes, scope) || slices.Contains(t.Scopes, Admin)
}

// Tokens is a file's, in order of name.
type Tokens []Token

// Identify returns the token of a secret. Its time tells nothing about any secret.
func (tokens Tokens) Identify(secret string) (token Token, known bool) {
	digest, match := sha256.Sum256([]byte(secret)), -1
	for i := range tokens {
		match = subtle.ConstantTimeSelect(subtle.ConstantTimeCompare(digest[:], tokens[i].digest[:]), i, match)
	}
	if match < 0 || secret == "" {
		return token, false
	}
	return tokens[match], true
}

// Secret returns what a request's Authorization header offers: a bearer token, Influx's
// spelling of one, or a basic password. A user name counts only if there is no password.
func Secret(r *http.Request) string {
	if user, password, ok := r.BasicAuth(); ok {
		return cmp.Or(password, user)
	}
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	secret = strings.TrimSpace(secret)
	switch strings.ToLower(scheme) {
	case "bearer":
		return secret
	case "token":
		// Clients of Influx 1.8 send user:password. No secret has a colon.
		return secret[strings.LastIndexByte(secret, ':')+1:]
	}
	return ""
}

type callerKey struct{}

// WithCaller notes the name of a request's token.
func WithCaller(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, callerKey{}, name)
}

// Caller returns that name, or "" if there is none.
func Caller(ctx context.Context) string {
	name, _ := ctx.Value(callerKey{}).(string)
	return name
}
