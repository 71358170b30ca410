package disksort

import (
	"bytes"
	"io"
)

// run reads one sorted part of the file.
type run struct {
	file io.Reader
	// left counts the bytes that are not in the buffer yet, and unread is those that are.
	left           int64
	buffer, unread []byte
	// record is the current one, and key its first bytes.
	record []byte
	key    uint64
}

func (r *run) advance() (more bool, err error) {
	if len(r.unread) <= MaxRecord && r.left > 0 {
		kept := copy(r.buffer, r.unread)
		n := int(min(int64(len(r.buffer)-kept), r.left))
		if _, err := io.ReadFull(r.file, r.buffer[kept:kept+n]); err != nil {
			return false, err
		}
		r.unread, r.left = r.buffer[:kept+n], r.left-int64(n)
	}
	if len(r.unread) == 0 {
		return false, nil
	}
	end := 1 + int(r.unread[0])
	r.record, r.unread = r.unread[1:end], r.unread[end:]
	r.key = keyOf(r.record)
	return true, nil
}

func (r *run) before(other *run) bool {
	if r.key != other.key {
		return r.key < other.key
	}
	return bytes.Compare(r.record, other.record) < 0
}

// merge keeps runs, none of them empty, in a heap by their current records.
func merge(heap []*run, yield func([]byte, error) bool) error {
	for i := len(heap) - 1; i >= 0; i-- {
		if _, err := heap[i].advance(); err != nil {
			return err
		}
		siftDown(heap, i)
	}
	for len(heap) > 0 && yield(heap[0].record, nil) {
		more, err := heap[0].advance()
		if err != nil {
			return err
		}
		if !more {
			heap[0], heap = heap[len(heap)-1], heap[:len(heap)-1]
		}
		siftDown(heap, 0)
	}
	return nil
}

func siftDown(heap []*run, i int) {
	for child := 2*i + 1; child < len(heap); i, child = child, 2*child+1 {
		if child+1 < len(heap) && heap[child+1].before(heap[child]) {
			child++
		}
		if !heap[child].before(heap[i]) {
			return
		}
		heap[i], heap[child] = heap[child], heap[i]
	}
}
