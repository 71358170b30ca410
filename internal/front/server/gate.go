package server

import (
	"io"
	"net"
	"net/http"
)

// ListenForGate binds address, which may be any: the gate changes nothing.
func ListenForGate(address string) (net.Listener, error) { return listen("--gate-listen", address) }

func (s *Server) answerGateListener(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/healthz" {
		s.answerGateway(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, `{"status":"ok"}`+"\n") // The client has gone.
}

func (s *Server) answerGateway(w http.ResponseWriter, r *http.Request) {
	recorder := &statusRecorder{ResponseWriter: w}
	s.config.Gate.ServeHTTP(recorder, r)
	switch recorder.status {
	case http.StatusOK:
		s.metrics.allowed.Inc()
	case http.StatusForbidden:
		s.metrics.denied.Inc()
	}
}
