package textfile

import (
	"io"

	"github.com/klauspost/compress/gzip"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// Records differ from one another, so real files come nowhere near this ratio.
const mostExpansion, freeExpansion = 300, 4 << 20

// Gunzip refuses a small file that would unpack for hours.
func Gunzip(r io.Reader) (io.Reader, error) {
	packed := &countingReader{Reader: r}
	unpacked, err := gzip.NewReader(packed)
	return &expansion{countingReader{Reader: unpacked}, packed}, err
}

type countingReader struct {
	io.Reader
	bytes int64
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.bytes += int64(n)
	return n, err
}

type expansion struct {
	unpacked countingReader
	packed   *countingReader
}

func (e *expansion) Read(p []byte) (int, error) {
	if e.unpacked.bytes > freeExpansion+mostExpansion*e.packed.bytes {
		return 0, fault.Newf(fault.ErrTooLarge, "the gzip data unpacks to over %d times its size; if that is right, unpack it first", mostExpansion)
	}
	return e.unpacked.Read(p)
}
