package feeds

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/textfile"
)

// A server may compress a file that is compressed already.
const maxGzipLayers = 2

// openBody returns a reply's unpacked content, and whether reading that fails if it is cut short.
func openBody(ctx context.Context, response *http.Response, maxSize int64) (_ io.Reader, whole bool, _ error) {
	if response.StatusCode != http.StatusOK {
		return nil, false, refusalOf(response)
	}
	if coding := response.Header.Get("Content-Encoding"); slices.Contains([]string{"br", "zstd", "deflate"}, strings.ToLower(coding)) {
		return nil, false, fault.Invalidf("it is compressed with %s, which was not asked for; have it served plain or gzipped", coding)
	}
	if response.ContentLength > maxSize {
		return nil, false, tooLarge(maxSize)
	}
	whole = response.ContentLength >= 0 || slices.Contains(response.TransferEncoding, "chunked") || response.ProtoMajor >= 2
	var content io.Reader = response.Body
	for layers := 0; ; layers++ {
		text := bufio.NewReaderSize(&boundedReader{ctx: ctx, from: content, maxSize: maxSize}, 64<<10)
		magic, _ := text.Peek(2) // The next read gives an error again.
		if string(magic) != "\x1f\x8b" {
			return text, whole || layers > 0, nil
		} else if layers == maxGzipLayers {
			return nil, false, fault.Invalidf("it is gzipped over %d times; have it served plain or gzipped once", maxGzipLayers)
		}
		unpacked, err := textfile.Gunzip(text)
		if err != nil {
			return nil, false, explain(ctx, brokeOff, err)
		}
		content = unpacked
	}
}

const brokeOff = "the download broke off"

func tooLarge(maxSize int64) error {
	return fault.Newf(fault.ErrTooLarge, "the download has over %s; if that is right, raise --max-size", humanize.IBytes(uint64(maxSize)))
}

// boundedReader fails past a size. It repeats its first error, so that none can pass for the end.
type boundedReader struct {
	ctx           context.Context
	from          io.Reader
	read, maxSize int64
	err           error
}

func (b *boundedReader) Read(p []byte) (n int, _ error) {
	if b.err != nil {
		return 0, b.err
	}
	n, b.err = b.from.Read(p)
	b.read += int64(n)
	switch {
	case b.read > b.maxSize:
		n, b.err = 0, tooLarge(b.maxSize)
	case b.err != nil && !errors.Is(b.err, io.EOF):
		b.err = explain(b.ctx, brokeOff, b.err)
	}
	return n, b.err
}
