package server

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/dustin/go-humanize"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/api"
)

const (
	plainType, csvType, jsonLinesType = "text/plain", "text/csv", "application/jsonl"
	bytesType                         = "application/octet-stream"

	fileBuffer     = 64 << 10
	maxBoundedFile = 1 << 30
)

// fileBody returns the body of an import.
func (e *Exchange) fileBody() (*stream, error) {
	if strings.HasPrefix(e.r.Header.Get("Content-Type"), "multipart/") {
		return nil, fault.Invalidf("an import takes the file itself, not a form; send it as curl --data-binary @FILE does")
	}
	if e.r.Header.Get("Idempotency-Key") != "" {
		return nil, fault.Invalidf("an import cannot honour an Idempotency-Key; leave it out, or use a route that takes JSON")
	}
	return &stream{Exchange: *e}, nil
}

var errFileTooLarge = fault.Newf(fault.ErrTooLarge, "the file is larger than %s; gzip it, split it, or use the import command", humanize.IBytes(maxBoundedFile))

// boundedFile is fileBody for an import that holds all its rows, in memory or on disk.
func (e *Exchange) boundedFile() (api.File, error) {
	body, err := e.fileBody()
	if err != nil {
		return api.File{}, err
	} else if e.r.ContentLength > maxBoundedFile {
		return api.File{}, errFileTooLarge
	}
	bounded := boundedBody{http.MaxBytesReader(e.w, io.NopCloser(body), maxBoundedFile)}
	return api.File{Name: "the body", Open: func() io.ReadCloser { return bounded }}, nil
}

// boundedBody words the error of a body that passes its limit.
type boundedBody struct{ io.ReadCloser }

func (b boundedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		err = errFileTooLarge
	}
	return n, err
}

// exportRoute adds an operation whose handler answers with sendFile.
func exportRoute[In any](s *Server, op huma.Operation, handle func(context.Context, *In), file *huma.Response) {
	op.Responses = map[string]*huma.Response{"200": file, "default": {Description: "Error", Content: jsonContent(schemaOf[failure](s.api))}}
	huma.Register(s.api, op, func(ctx context.Context, in *In) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(huma.Context) { handle(ctx, in) }}, nil
	})
}

// sendFile replies with what write writes, or with its error.
func (s *Server) sendFile(ctx context.Context, operation string, e Exchange, mediaType string, write func(io.Writer) error) {
	e.w.Header().Set("Content-Type", mediaType+"; charset=utf-8")
	body := &stream{Exchange: e}
	buffered := bufio.NewWriterSize(body, fileBuffer)
	err := write(buffered)
	if err == nil {
		err = buffered.Flush()
	}
	if err == nil {
		return
	}
	f := s.fail(operation, cmp.Or(ctx.Err(), err))
	if body.started {
		panic(http.ErrAbortHandler) // Only a broken connection can still say that the file is not whole.
	}
	f.write(e.w)
}
