package server

// Planner is what the plan routes stand on.
type Planner struct{}

func (s *Server) addPlanRoutes() {}
