// Package promwrite receives Prometheus remote write, versions 1.0 and 2.0.
package promwrite

import (
	"cmp"
	"fmt"
	"mime"
	"net/http"
	"strconv"
	"strings"

	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/auth"
	"github.com/redoubt/redoubt/internal/front/ingest"
)

const (
	mediaType = "application/x-protobuf"
	messageV1 = "prometheus.WriteRequest"
	messageV2 = "io.prometheus.write.v2.Request"
)

var decoders = map[string]func([]byte, *ingest.Batch) error{messageV1: decodeV1, messageV2: decodeV2}

// Config is what a Handler stands on.
type Config = ingest.Config

// Handler is the protocol.
type Handler struct{ receiver *ingest.Receiver }

// New returns a Handler, and registers its metrics.
func New(config Config) *Handler { return &Handler{ingest.NewReceiver("remote_write", config)} }

// Routes returns the one route.
func (h *Handler) Routes() []api.Route {
	return []api.Route{
		{Method: http.MethodPost, Path: "/api/v1/write", Summary: "Prometheus remote write, 1.0 and 2.0", Access: auth.Write, Serve: h.write},
	}
}

// Refuse writes the message as text, which the sender logs.
func (h *Handler) Refuse(w http.ResponseWriter, _ *http.Request, status int, message string) {
	h.fail(w, &ingest.Failure{Status: status, Message: message})
}

func (h *Handler) fail(w http.ResponseWriter, f *ingest.Failure) {
	f.SetRetryAfter(w.Header())
	http.Error(w, f.Message, f.Status)
}

func (h *Handler) write(w http.ResponseWriter, r *http.Request, store string) {
	message, err := messageOf(r.Header)
	if err != nil {
		h.Refuse(w, r, http.StatusUnsupportedMediaType, err.Error())
		return
	}
	outcome := h.receiver.Receive(r, ingest.Request{Store: store, Encoding: ingest.Snappy, Decode: decoders[message]})
	w.Header().Set("X-Prometheus-Remote-Write-Samples-Written", strconv.Itoa(outcome.Stored))
	w.Header().Set("X-Prometheus-Remote-Write-Histograms-Written", "0")
	w.Header().Set("X-Prometheus-Remote-Write-Exemplars-Written", "0")
	outcome.SetWarning(w.Header())
	// 2.0 forbids a 2xx unless all was written. In 1.0 an exemplar, which only annotates a
	// stored sample, is not worth a 400, by which the sender counts all its samples as failed.
	skipped := outcome.Skipped[ingest.Histogram] > 0 || outcome.Skipped[ingest.Exemplar] > 0 && message == messageV2
	switch {
	case outcome.Failure != nil:
		h.fail(w, outcome.Failure)
	case outcome.Total() > 0 || skipped:
		h.Refuse(w, r, http.StatusBadRequest, describePartial(&outcome))
	default:
		w.WriteHeader(http.StatusNoContent)
	}
}

// messageOf returns the name of the protobuf message that the headers announce.
func messageOf(header http.Header) (string, error) {
	if encoding := header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "snappy") {
		return "", fmt.Errorf("the Content-Encoding %.80q is not supported; use snappy", encoding)
	}
	contentType := cmp.Or(header.Get("Content-Type"), mediaType)
	media, parameters, err := mime.ParseMediaType(contentType)
	message := cmp.Or(parameters["proto"], messageV1)
	if err != nil || media != mediaType || decoders[message] == nil {
		return "", fmt.Errorf("the Content-Type %.120q is not supported; use %s, with proto=%s for version 2.0", contentType, mediaType, messageV2)
	}
	return message, nil
}

// describePartial keeps to one line, since a sender may log only the first.
func describePartial(o *ingest.Outcome) string {
	parts := []string{fmt.Sprintf("stored %d samples and rejected %d", o.Stored, o.Total())}
	if n := o.Skipped[ingest.Histogram]; n > 0 {
		parts = append(parts, fmt.Sprintf("skipped %d native histograms, which are not supported; send classic histograms", n))
	}
	if n := o.Skipped[ingest.Exemplar]; n > 0 {
		parts = append(parts, fmt.Sprintf("skipped %d exemplars, which are not supported", n))
	}
	for _, example := range o.Examples {
		parts = append(parts, example.Why)
	}
	return strings.Join(parts, " | ")
}
