package server

import "github.com/redoubt/redoubt/internal/front/console"

// addConsoleRoutes admits everyone: the files hold no data, and a link from another
// site must open them. Each call that the page then makes is checked as any other.
func (s *Server) addConsoleRoutes() {
	for pattern, file := range console.Routes() {
		s.mux.Handle(pattern, file)
	}
}
