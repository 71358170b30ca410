package server

import (
	"io"
	"net/http"
	"reflect"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/redoubt/redoubt/internal/base/budget"
)

// DefaultMemory is the usual [Config.Memory].
const DefaultMemory = 384 << 20

const (
	// lobbyShare is the part of the memory that is for connections between requests.
	lobbyShare = 4
	// requestBytes is what any request takes, its connection included.
	requestBytes = 64 << 10
	// drainTime is how long a refusal waits for the rest of its request's body.
	drainTime = 2 * time.Second
)

func (s *Server) reportMemory() {
	for holder, held := range map[string]func() int64{"requests": s.budget.Held, "connections": s.front.lobby.held} {
		promauto.With(s.config.Metrics).NewGaugeFunc(prometheus.GaugeOpts{
			Name: "redoubt_request_memory_bytes", Help: "What is held of --request-memory.", ConstLabels: prometheus.Labels{"holder": holder},
		}, func() float64 { return float64(held()) })
	}
}

// withAccount has serve answer a request that holds its share of the budget, or else refuse it.
func (s *Server) withAccount(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
	ctx, account := s.budget.Open(r.Context())
	defer account.Close()
	if err := account.Hold(requestBytes + headBytes(r)); err != nil {
		failureOf(err).write(w)
		return
	}
	r = r.WithContext(ctx)
	if r.ContentLength != 0 {
		body := &watchedBody{ReadCloser: r.Body}
		w, r.Body = &drainingWriter{w, body, account}, body
	}
	serve(w, r)
}

// headBytes is what a request's line and headers take, once its parameters are parsed too.
func headBytes(r *http.Request) int {
	const perHeader = 128
	size := headerExpansion * len(r.RequestURI)
	for name, values := range r.Header {
		for _, value := range values {
			size += perHeader + len(name) + len(value)
		}
	}
	return size
}

// watchedBody knows whether it has been read in part.
type watchedBody struct {
	io.ReadCloser
	halfRead bool
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.halfRead = err == nil
	return n, err
}

// drainingWriter discards the rest of a body before it refuses the request. Many clients
// read no reply until they have sent all, and would see only a broken connection.
type drainingWriter struct {
	http.ResponseWriter
	body    *watchedBody
	account *budget.Account
}

func (w *drainingWriter) WriteHeader(status int) {
	if status >= http.StatusBadRequest && w.body.halfRead {
		w.account.Close()
		if http.NewResponseController(w).SetReadDeadline(time.Now().Add(drainTime)) == nil {
			_, _ = io.Copy(io.Discard, w.body) // The reply is the same either way.
		}
	}
	w.ResponseWriter.WriteHeader(status)
}

// Unwrap is for [http.ResponseController].
func (w *drainingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// meteredBuffer is charged for its room to grow too.
type meteredBuffer struct {
	bytes  []byte
	memory *budget.Meter
}

func (b *meteredBuffer) Write(p []byte) (int, error) {
	if err := b.memory.Reach(2 * int64(len(b.bytes)+len(p))); err != nil {
		return 0, err
	}
	b.bytes = append(b.bytes, p...)
	return len(p), nil
}

// replyBytes estimates the memory of a reply while it is encoded and sent: the value
// itself, and its JSON in buffers that have grown by doubling.
func replyBytes[T any](reply T) int {
	const copies = 3
	return copies * jsonBytes(reflect.ValueOf(reply))
}

func jsonBytes(v reflect.Value) (size int) {
	// A member's name and punctuation, and a number or a time.
	const member = 24
	switch v.Kind() {
	case reflect.String:
		return member + v.Len()
	case reflect.Pointer, reflect.Interface:
		if !v.IsNil() {
			return jsonBytes(v.Elem())
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Type().Field(i).IsExported() {
				size += jsonBytes(v.Field(i))
			}
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			size += jsonBytes(key) + jsonBytes(value)
		}
	case reflect.Slice:
		// A sample of a long list stands for the rest.
		stride := v.Len()/64 + 1
		for i := 0; i < v.Len(); i += stride {
			size += min(stride, v.Len()-i) * jsonBytes(v.Index(i))
		}
	}
	return max(size, member)
}
