package tsapi

type Timeouts = timeouts

// Timeouts may be changed until Serve is called.
func (s *Server) Timeouts() *Timeouts { return &s.timeouts }
