package banpage

import (
	"unsafe"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// reader is a wire.Reader of a string, which its texts share.
type reader struct {
	wire.Reader
	body string
}

// bytesOf spares a check the copying of its pages. Nothing may write to the result.
func bytesOf(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }

func open(data string, version byte) (reader, error) {
	r, err := wire.Open(bytesOf(data), version)
	if err != nil {
		return reader{}, err
	}
	return reader{r, data[:1+len(r.Rest())]}, nil
}

func (r *reader) text() string {
	n := len(r.Bytes())
	end := len(r.body) - len(r.Rest())
	return r.body[end-n : end]
}

// count reads how many items follow, each of a byte at least.
func (r *reader) count() int { return r.Count(len(r.Rest())) }

func (r *reader) key() ban.Key {
	key := ban.Key(r.text())
	if !key.Valid() {
		r.Fail()
	}
	return key
}

// pick reads an index into a table.
func pick[T any](r *reader, table []T) *T {
	if i := r.Uvarint(); i < uint64(len(table)) {
		return &table[i]
	}
	r.Fail()
	return new(T)
}
