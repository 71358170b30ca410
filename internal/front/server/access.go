package server

import (
	"cmp"
	"net/http"
	"net/url"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/reach"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/auth"
)

// admit returns the request with its caller noted, or why it is refused. secret is
// what it offers for a token.
func (s *Server) admit(w http.ResponseWriter, r *http.Request, secret string, needed auth.Access) (*http.Request, error) {
	caller, err := s.identify(r, secret, needed)
	if err != nil {
		s.logRefusal.Do(func() {
			s.config.Logger.Warn("a caller was refused", "from", r.RemoteAddr, "route", r.Pattern, "error", err)
		})
		if fault.Classify(err).HTTPStatus == http.StatusUnauthorized {
			w.Header().Set("Www-Authenticate", `Bearer realm="Redoubt"`)
			// A browser would put its own password box over a page that asks for the token itself.
			if r.Header.Get("X-Requested-With") == "" {
				w.Header().Add("Www-Authenticate", `Basic realm="Redoubt"`)
			}
		}
		return r, err
	}
	if needed == auth.Admin {
		s.config.Logger.Info("an admin request", "token", caller.Name, "from", r.RemoteAddr, "method", r.Method, "path", r.URL.Path)
	}
	if caller.Name != "" {
		r = r.WithContext(reach.Limit(auth.WithCaller(r.Context(), caller.Name), caller.On))
	}
	return r, nil
}

// identify returns the zero token for a caller who needs none.
func (s *Server) identify(r *http.Request, secret string, needed auth.Access) (none auth.Token, err error) {
	// A browser sends a password that it has been given on behalf of any page.
	if fromOtherOrigin(r) {
		return none, fault.Newf(fault.ErrForbidden, "a web page from another origin may not use this API; call it from a program, or type its address")
	}
	if s.config.Tokens == nil {
		// Any site can have a name of its own resolve to loopback.
		if !isLoopback((&url.URL{Host: r.Host}).Hostname()) {
			return none, fault.Newf(fault.ErrForbidden, "host %.80q is not this machine; call the server as 127.0.0.1 or localhost, or give it --tokens", r.Host)
		}
		return none, nil
	}
	if needed == auth.Open {
		return none, nil
	}
	token, known := s.config.Tokens().Identify(secret)
	switch {
	case secret == "":
		return none, fault.Newf(fault.ErrUnauthenticated, "this route needs a token with the scope %s; send it as a bearer token, or as the password of basic auth", needed)
	case !known:
		return none, fault.Newf(fault.ErrUnauthenticated, "the token is not known; send one from the server's --tokens")
	case token.Suspended:
		// Collectors resend after this, and would drop their points after a 401.
		return none, fault.TryAgainf("the server's file of tokens is broken or being saved, and lacks token %s; try again, or see the server's log", token.Name)
	case !token.Allows(needed):
		return none, fault.Newf(fault.ErrForbidden, "token %s lacks the scope %s; use one that has it", token.Name, needed)
	}
	return token, nil
}

// fromOtherOrigin asks first for the browser's own verdict, which also covers a GET
// with no Origin, and holds behind a proxy that rewrites Host.
func fromOtherOrigin(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" {
		return site != "same-origin" && site != "none"
	}
	origin := r.Header.Get("Origin")
	return origin != "" && origin != "http://"+r.Host && origin != "https://"+r.Host
}

// unusualAccess has the operations whose scope is not their method's.
var unusualAccess = map[string]auth.Access{
	"health": auth.Open, "ready": auth.Open,

	"block-check-many": auth.Read, "graph-check-many": auth.Read, "graph-relations-many": auth.Read,
	"graph-counts-each-many": auth.Read, "graph-followees-who-follow-each-many": auth.Read,
	"series-receive": auth.Read, "series-acknowledge": auth.Read,

	"series-write": auth.Write, "series-import": auth.Write, "series-flush": auth.Write,
	"block-add": auth.Write, "block-allow": auth.Write, "block-remove": auth.Write, "block-import": auth.Write,
	"graph-follow": auth.Write, "graph-unfollow": auth.Write, "graph-remove": auth.Write, "graph-import": auth.Write,
	"graph-block": auth.Write, "graph-unblock": auth.Write, "graph-mute": auth.Write, "graph-unmute": auth.Write,
	"graph-private": auth.Write, "graph-public": auth.Write, "graph-apply": auth.Write,
	"graph-approve": auth.Write, "graph-reject": auth.Write, "graph-withdraw": auth.Write,

	// It names other programs' keys, and the ways into Redis that are open.
	"doctor-examine": auth.Admin,
	// The path of a feed's URL may be its key.
	"block-subscriptions": auth.Admin,
}

// accessOf takes anything but a GET for an admin's, so that a new route starts closed.
func accessOf(op *huma.Operation) auth.Access {
	if access, unusual := unusualAccess[op.OperationID]; unusual {
		return access
	} else if op.Method == http.MethodGet {
		return auth.Read
	}
	return auth.Admin
}

// describeAccess puts an operation's scope into the OpenAPI document.
func describeAccess(_ *huma.OpenAPI, op *huma.Operation) {
	if access := accessOf(op); access != auth.Open {
		op.Security = []map[string][]string{{"bearer": {string(access)}}, {"basic": {string(access)}}}
	}
}

func (s *Server) admitOperation(ctx huma.Context, next func(huma.Context)) {
	r, w := humago.Unwrap(ctx)
	r, err := s.admit(w, r, auth.Secret(r), accessOf(ctx.Operation()))
	if err == nil {
		err = checkReach(ctx.Operation(), r)
	}
	if err != nil {
		failureOf(err).write(w)
		return
	}
	next(huma.WithContext(ctx, r.Context()))
}

// handle adds a route that is not an operation of the JSON API.
func (s *Server) handle(pattern string, needed auth.Access, handler http.Handler) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		if r, err := s.admit(w, r, auth.Secret(r), needed); err != nil {
			failureOf(err).write(w)
		} else {
			handler.ServeHTTP(w, r)
		}
	})
}

// mount adds a protocol's routes, for the default store and for a named one.
func (s *Server) mount(p api.Protocol) {
	for _, route := range p.Routes() {
		serve := func(w http.ResponseWriter, r *http.Request) {
			secret := auth.Secret(r)
			if route.SecretParameter != "" {
				secret = cmp.Or(secret, r.URL.Query().Get(route.SecretParameter))
			}
			store := r.PathValue("store")
			r, err := s.admit(w, r, secret, route.Access)
			if err == nil && store != "" {
				err = reach.Of(r.Context()).Check(reach.Series, store)
			}
			if err != nil {
				p.Refuse(w, r, fault.Classify(err).HTTPStatus, err.Error())
				return
			}
			route.Serve(w, r, store)
		}
		s.mux.HandleFunc(route.Method+" "+route.Path, serve)
		s.mux.HandleFunc(route.Method+" /stores/{store}"+route.Path, serve)
	}
}
