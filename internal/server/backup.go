package server

// Backups is what the backup routes stand on.
type Backups struct{}

func (s *Server) addBackupRoutes() {}
