package server

// Doctor is what the doctor routes stand on.
type Doctor struct{}

func (s *Server) addDoctorRoutes() {}
