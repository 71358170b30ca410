// Package readahead lets a sequence and the loop over it work at the same time.
package readahead

import (
	"iter"
	"sync"
)

// Of yields what a sequence does, up to its first error. The sequence runs in a goroutine of its own,
// at most two chunks of items ahead, and has returned when the loop ends. It must not reuse what it has yielded.
func Of[T any](items iter.Seq2[T, error], chunk int) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		chunks, stop := make(chan []T, 1), make(chan struct{})
		var failure error
		var reader sync.WaitGroup
		reader.Go(func() {
			defer close(chunks)
			failure = send(items, chunk, chunks, stop)
		})
		defer reader.Wait()
		defer close(stop)
		for some := range chunks {
			for _, item := range some {
				if !yield(item, nil) {
					return
				}
			}
		}
		if failure != nil {
			var none T
			yield(none, failure)
		}
	}
}

func send[T any](items iter.Seq2[T, error], chunk int, chunks chan<- []T, stop <-chan struct{}) error {
	var some []T
	flush := func() (wanted bool) {
		select {
		case chunks <- some:
			return true
		case <-stop:
			return false
		}
	}
	for item, err := range items {
		if err != nil {
			flush()
			return err
		}
		some = append(some, item)
		if len(some) < chunk {
			continue
		} else if !flush() {
			return nil
		}
		some = make([]T, 0, chunk)
	}
	flush()
	return nil
}
