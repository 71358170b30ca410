package readahead

import (
	"errors"
	"io"
	"slices"
	"testing"
)

func TestItemsComeInOrderAndTheErrorLast(t *testing.T) {
	items := func(yield func(int, error) bool) {
		_ = yield(1, nil) && yield(2, nil) && yield(3, nil) && yield(0, io.ErrUnexpectedEOF) && yield(4, nil)
	}
	for chunk := 1; chunk <= 4; chunk++ {
		var got []int
		var last error
		for item, err := range Of(items, chunk) {
			got, last = append(got, item), err
		}
		if !slices.Equal(got, []int{1, 2, 3, 0}) || !errors.Is(last, io.ErrUnexpectedEOF) {
			t.Errorf("chunks of %d gave %v and %v", chunk, got, last)
		}
	}
}

func TestASequenceHasReturnedWhenTheLoopEnds(t *testing.T) {
	returned := false
	endless := func(yield func(int, error) bool) {
		for yield(0, nil) {
			continue
		}
		returned = true
	}
	for range Of(endless, 10) {
		break
	}
	if !returned {
		t.Error("the sequence still runs")
	}
}
