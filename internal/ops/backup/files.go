package backup

import (
	"context"
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/redoubt/redoubt/internal/base/dump"
	"github.com/redoubt/redoubt/internal/base/wire"
)

// fileBytes is the size, before compression, at which a file takes no more records.
const fileBytes = 8 << 20

// Neither fails with valid options, or runs a goroutine for whole buffers.
var (
	compressor   = sync.OnceValue(func() *zstd.Encoder { e, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1)); return e })
	decompressor = sync.OnceValue(func() *zstd.Decoder { d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(1<<30)); return d })
)

// fileWriter is the dump.Sink of each store of a backup in turn.
type fileWriter struct {
	ctx   context.Context
	shelf *Shelf
	id    string
	// stored hears of each file's size.
	stored func(bytes int64)

	mu      sync.Mutex
	store   *savedStore
	count   int
	records []byte
	// failed is set once the shelf has failed, which is no fault of the store's.
	failed bool
}

func (w *fileWriter) Write(record []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.records = wire.AppendBytes(w.records, record)
	if len(w.records) < fileBytes {
		return nil
	}
	return w.flush()
}

// flush ends the present file. Its number comes first in its name, since a file system
// may take two stores' names for one.
func (w *fileWriter) flush() error {
	if len(w.records) == 0 {
		return nil
	}
	data := compressor().EncodeAll(w.records, nil)
	w.count, w.records = w.count+1, w.records[:0]
	f := file{fmt.Sprintf("%06d-%s-%s.zst", w.count, w.store.Kind, w.store.Name), int64(len(data)), checksum(data)}
	w.store.Files = append(w.store.Files, f)
	defer w.stored(f.Bytes)
	err := w.shelf.put(w.ctx, w.id, f.Name, data)
	w.failed = w.failed || err != nil
	return err
}

func (w *fileWriter) Restart() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, f := range w.store.Files {
		if err := w.shelf.remove(w.ctx, w.id, f.Name); err != nil {
			return err
		}
	}
	w.store.Files, w.records = nil, w.records[:0]
	return nil
}

// records checks each file before it gives any of its records. read hears of its size.
func (sh *Shelf) records(ctx context.Context, id string, s savedStore, read func(bytes int64)) dump.Records {
	return func(visit func([]byte) error) error {
		for _, f := range s.Files {
			data, err := sh.get(ctx, id, f.Name, f.Bytes)
			if err != nil {
				return err
			} else if checksum(data) != f.SHA256 {
				return damaged(id, f.Name, "does not match its checksum")
			} else if data, err = decompressor().DecodeAll(data, nil); err != nil {
				return damaged(id, f.Name, "cannot be decompressed")
			}
			for r := wire.NewReader(data); len(r.Rest()) > 0; {
				if record := r.Bytes(); r.Err() != nil {
					return damaged(id, f.Name, "ends within a record")
				} else if err := visit(record); err != nil {
					return err
				}
			}
			read(f.Bytes)
		}
		return nil
	}
}

// check reads every file of some stores.
func (sh *Shelf) check(ctx context.Context, id string, stores []savedStore, progress func(doing string, bytes, total int64)) error {
	done, total := int64(0), bytesOf(stores...)
	for _, s := range stores {
		records := sh.records(ctx, id, s, func(bytes int64) { done += bytes; progress("Verifying", done, total) })
		if err := records(func([]byte) error { return nil }); err != nil {
			return err
		}
	}
	return nil
}
