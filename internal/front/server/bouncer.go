package server

import (
	"cmp"
	"net/http"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/reach"
	"github.com/redoubt/redoubt/internal/front/auth"
	"github.com/redoubt/redoubt/internal/front/bouncer"
)

// addBouncerRoutes adds CrowdSec's routes, for the default list and for a named one.
func (s *Server) addBouncerRoutes() {
	for _, route := range s.config.Bouncers {
		serve := func(w http.ResponseWriter, r *http.Request) {
			list := cmp.Or(r.PathValue("list"), blocklist.DefaultList)
			r, err := s.admit(w, r, cmp.Or(r.Header.Get(bouncer.KeyHeader), auth.Secret(r)), auth.Read)
			if err == nil {
				err = reach.Of(r.Context()).Check(reach.Block, list)
			}
			if err != nil {
				bouncer.Refuse(w, err)
				return
			}
			route.Serve(w, bouncer.Request{Request: r, List: list})
		}
		s.mux.HandleFunc(route.Method+" "+route.Path, serve)
		s.mux.HandleFunc(route.Method+" /lists/{list}"+route.Path, serve)
	}
}
