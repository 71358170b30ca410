package ingest

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// Encoding is how a body is compressed.
type Encoding int

const (
	Plain Encoding = iota
	Gzip
	// Snappy is the block format, not the framed one.
	Snappy
)

var errOverLimit = errors.New("over the limit")

// A body of up to this size is decoded too quickly to be worth a turn.
const quickBody = 16 << 10

// read decodes a request's body into the batch, and returns it unpacked.
func (b *Batch) read(r *http.Request, request Request) ([]byte, error) {
	if err := b.receive(r); err != nil {
		return nil, err
	}
	if len(b.sent) > quickBody {
		if err := b.account.TakeTurn(r.Context()); err != nil {
			return nil, fault.TryAgainf("the body waited too long behind others (%w); send it again", err)
		}
		defer b.account.EndTurn()
	}
	body, err := b.unpack(request.Encoding)
	if err != nil {
		return nil, err
	}
	return body, request.Decode(body, b)
}

// receive takes the whole body before any is unpacked, to tell a broken
// connection, which a resend cures, from broken data.
func (b *Batch) receive(r *http.Request) error {
	limits := b.rc.limits
	err := errOverLimit
	if r.ContentLength <= int64(limits.Body) {
		err = b.fill(&b.sent, &yieldingBody{r, b}, limits.Body)
	}
	switch {
	case b.err != nil:
		return b.err
	case errors.Is(err, errOverLimit):
		return tooLarge("the body is over the limit of %s", sizeText(limits.Body))
	case err != nil:
		return fault.TryAgainf("the body did not arrive whole (%w); send it again", err)
	}
	return nil
}

// yieldingBody lets older requests go first, once it has come far. So a crowd of large
// bodies waits in the network, and not in memory.
type yieldingBody struct {
	r     *http.Request
	batch *Batch
}

func (y *yieldingBody) Read(p []byte) (int, error) {
	const far = 1 << 20
	if len(y.batch.sent) > far {
		if err := y.batch.account.TakeTurn(y.r.Context()); err != nil {
			return 0, err
		}
		y.batch.account.EndTurn()
	}
	return y.r.Body.Read(p)
}

func (b *Batch) unpack(encoding Encoding) ([]byte, error) {
	if encoding == Plain || len(b.sent) == 0 {
		return b.sent, nil
	}
	limits := b.rc.limits
	unpack, format := b.gunzip, "gzip"
	if encoding == Snappy {
		unpack, format = b.unsnap, "snappy's block format"
	}
	switch err := unpack(limits.Decompressed); {
	case errors.Is(err, errOverLimit):
		return nil, tooLarge("the body decompresses to over the limit of %s", sizeText(limits.Decompressed))
	case err != nil:
		return nil, fault.Invalidf("the body is not in %s (%w); check the sender's compression", format, err)
	}
	return b.unpacked, nil
}

// fill grows the buffer as bytes come, so a stalled sender holds no more than
// twice what it has sent, whatever length it declared.
func (b *Batch) fill(buffer *[]byte, from io.Reader, limit int) error {
	for *buffer = (*buffer)[:0]; ; {
		n := len(*buffer)
		if n == cap(*buffer) && !grow(b, buffer, min(max(2*n, 16<<10), limit+1)) {
			return b.err
		}
		read, err := from.Read((*buffer)[n:cap(*buffer)])
		*buffer = (*buffer)[:n+read]
		switch {
		case n+read > limit:
			return errOverLimit
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
	}
}

var gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}

func (b *Batch) gunzip(limit int) error {
	reader, source := gzipReaders.Get().(*gzip.Reader), bytes.NewReader(b.sent)
	defer gzipReaders.Put(reader)
	defer source.Reset(nil) // The spare reader must not keep the body alive.
	if err := reader.Reset(source); err != nil {
		return err
	}
	return b.fill(&b.unpacked, reader, limit)
}

func (b *Batch) unsnap(limit int) error {
	size, err := snappy.DecodedLen(b.sent)
	if err != nil {
		return err
	} else if size > limit {
		return errOverLimit
	}
	b.unpacked = b.unpacked[:0]
	if !grow(b, &b.unpacked, size) {
		return b.err
	}
	b.unpacked = b.unpacked[:size]
	_, err = snappy.Decode(b.unpacked, b.sent)
	return err
}
