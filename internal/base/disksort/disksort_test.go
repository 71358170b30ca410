package disksort

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/base/fault"
)

func TestSortsAsMemoryDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, runBytes := range []int{1, 300, 20_000, RunBytes} {
		s := newSorter(t.TempDir(), runBytes)
		var want []string
		for range 2 { // More may be added after a reading.
			for range 1000 {
				// Zeros and long shared starts are what keys of eight bytes could get wrong.
				record := make([]byte, []int{random.IntN(20), MaxRecord - random.IntN(3)}[random.IntN(10)/9])
				for i := len(record) - random.IntN(min(len(record), 12)+1); i < len(record); i++ {
					record[i] = []byte{0, 1, 255}[random.IntN(3)]
				}
				want = append(want, string(record))
				if err := s.Add(record); err != nil {
					t.Fatal(err)
				}
			}
			var got []string
			for record, err := range s.All() {
				if err != nil {
					t.Fatal(err)
				}
				got = append(got, string(record))
			}
			if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
				t.Errorf("with runs of %d bytes, %d records came back as %d, or out of order", runBytes, len(want), len(got))
			}
		}
		if names, _ := os.ReadDir(s.dir); len(names) > 0 || (s.file == nil) != (runBytes == RunBytes) {
			t.Errorf("with runs of %d bytes, the file is %v and its folder has %v", runBytes, s.file, names)
		}
		s.Close()
	}
}

func TestTroubleWithTheFileNamesTheFolder(t *testing.T) {
	missing, broken := newSorter(filepath.Join(t.TempDir(), "missing"), 1), newSorter(t.TempDir(), 1)
	if err := cmp.Or(broken.Add([]byte("a")), broken.wait()); err != nil {
		t.Fatal(err)
	}
	_ = broken.file.Close() // Its writes now fail, as on a full disk.
	for _, s := range []*Sorter{missing, broken} {
		if err := cmp.Or(s.Add([]byte("b")), s.Add([]byte("c"))); !errors.Is(err, fault.ErrTryAgain) || !strings.Contains(err.Error(), "in "+s.dir+" (") {
			t.Errorf("got %v; want an error that names %s", err, s.dir)
		}
	}
}
