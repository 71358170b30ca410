package objects

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/testkit/objectstest"
)

func TestFolderConforms(t *testing.T) {
	t.Parallel()
	conform(t, func(t *testing.T) string { return filepath.Join(t.TempDir(), "not", "yet") })
}

func TestBucketConforms(t *testing.T) {
	t.Parallel()
	conform(t, freshPrefixes(objectstest.StartMemoryS3(t).URL()))
}

func TestNamedServerConforms(t *testing.T) {
	location := os.Getenv("REDOUBT_TEST_S3")
	if location == "" {
		t.Skip("set REDOUBT_TEST_S3 to the s3:// location of a bucket to test another server")
	}
	conform(t, freshPrefixes(location))
}

func freshPrefixes(location string) func(*testing.T) string {
	path, query, _ := strings.Cut(location, "?")
	return func(*testing.T) string { return strings.TrimSuffix(path, "/") + "/" + rand.Text() + "?" + query }
}

// conform runs each case on an empty store of its own.
func conform(t *testing.T, newLocation func(*testing.T) string) {
	for name, test := range map[string]func(*testing.T, Store){
		"ranges": testRanges, "missing": testMissing, "names": testNames, "large": testLarge,
		"list": testList, "long list": testLongList, "atomic": testAtomic, "cancelled": testCancelled,
	} {
		t.Run(name, func(t *testing.T) {
			store, ctx := open(t, newLocation(t)), t.Context()
			test(t, store)
			must(t, store.List(ctx, "", func(name string, _ int64) error { return store.Delete(ctx, name) }))
			wantList(t, store, "", nil)
		})
	}
}

func testRanges(t *testing.T, store Store) {
	for _, content := range []string{"replaced soon", "0123", ""} {
		put(t, store, "a/b", content)
		for offset := range 6 {
			for size := range 6 {
				data, err := store.ReadRange(t.Context(), "a/b", int64(offset), size)
				if offset+size > len(content) {
					wantKind(t, err, io.ErrUnexpectedEOF)
				} else if err != nil || string(data) != content[offset:offset+size] {
					t.Errorf("%d bytes at %d of %q: got %q, %v", size, offset, content, data, err)
				}
			}
		}
	}
	put(t, store, "a/b", "0123")
	wantKind(t, readErr(t, store, "a/b", 0, math.MaxInt32), io.ErrUnexpectedEOF)
	wantKind(t, readErr(t, store, "a/b", -1, 1), fault.ErrInvalid)
	wantKind(t, readErr(t, store, "a/b", 0, -1), fault.ErrInvalid)
	wantKind(t, readErr(t, store, "a/b", math.MaxInt64, 1), fault.ErrInvalid)
}

func testMissing(t *testing.T, store Store) {
	wantMissing := func(name string) {
		t.Helper()
		must(t, store.Delete(t.Context(), name))
		wantKind(t, readErr(t, store, name, 0, 1), fs.ErrNotExist)
		wantKind(t, readErr(t, store, name, 0, 0), fs.ErrNotExist)
	}
	wantMissing("a/b")
	wantList(t, store, "", nil)
	put(t, store, "a/b", "x")
	wantMissing("a/c")
	wantMissing("a/b/c")
	wantList(t, store, "", map[string]int64{"a/b": 1})
	wantMissing("a/b")
}

func testNames(t *testing.T, store Store) {
	want := map[string]int64{}
	for _, name := range []string{"a b/c+d", "100%25", "größe/温度", "k=v&x#y", ".hidden", "a..b"} {
		put(t, store, name, name)
		wantContent(t, store, name, name)
		want[name] = int64(len(name))
	}
	for _, name := range []string{"", ".", "..", "../a", "/a", "a/", "a//b", `a\b`, "a\x00", "\xff", stagingDir + "/a"} {
		wantKind(t, store.Put(t.Context(), name, nil), fault.ErrInvalid)
		wantKind(t, readErr(t, store, name, 0, 1), fault.ErrInvalid)
		wantKind(t, store.Delete(t.Context(), name), fault.ErrInvalid)
	}
	wantKind(t, store.List(t.Context(), "../", nil), fault.ErrInvalid)
	wantList(t, store, "", want)
}

func testLarge(t *testing.T, store Store) {
	content := make([]byte, 20<<20)
	rand.Read(content)
	must(t, store.Put(t.Context(), "large", content))
	data, err := store.ReadRange(t.Context(), "large", 7<<20+1, 10<<20)
	if err != nil || !bytes.Equal(data, content[7<<20+1:][:10<<20]) {
		t.Errorf("got %d bytes that differ, %v", len(data), err)
	}
}

func testList(t *testing.T, store Store) {
	all := map[string]int64{"a/b/1": 1, "a/b/2": 2, "a/bc": 0, "a.x": 4, "ab/c": 5, "z": 6}
	for name, size := range all {
		put(t, store, name, strings.Repeat("x", int(size)))
	}
	for _, prefix := range []string{"", "a", "a/", "a/b", "a/b/", "a/b/1", "a/b/1/", "a.", "none", "no/such/"} {
		want := maps.Clone(all)
		maps.DeleteFunc(want, func(name string, _ int64) bool { return !strings.HasPrefix(name, prefix) })
		wantList(t, store, prefix, want)
	}
	for _, stop := range []error{errors.New("enough"), fs.ErrNotExist} {
		visits := 0
		err := store.List(t.Context(), "", func(string, int64) error { visits++; return stop })
		if !errors.Is(err, stop) || err.Error() != stop.Error() || visits != 1 {
			t.Errorf("got %v after %d visits; want %v after one", err, visits, stop)
		}
	}
}

// testLongList passes the 1,000 names of an S3 page.
func testLongList(t *testing.T, store Store) {
	want := map[string]int64{}
	for i := range 1010 {
		name := fmt.Sprint(i%3, "/", i)
		put(t, store, name, "x")
		want[name] = 1
	}
	wantList(t, store, "", want)
}

func testAtomic(t *testing.T, store Store) {
	const size = 64 << 10
	put(t, store, "a/b", strings.Repeat("-", size))
	var workers sync.WaitGroup
	for _, letter := range []string{"a", "b", "c"} {
		workers.Go(func() {
			for range 15 {
				putErr := store.Put(t.Context(), "a/b", bytes.Repeat([]byte(letter), size))
				data, err := store.ReadRange(t.Context(), "a/b", 0, size)
				err = errors.Join(putErr, err)
				if err != nil || bytes.Count(data, data[:1]) != size {
					t.Errorf("read a mixture of writes, or failed: %v", err)
				}
			}
		})
	}
	workers.Wait()
}

func testCancelled(t *testing.T, store Store) {
	put(t, store, "a", "x")
	put(t, store, "b", "x")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	wantKind(t, store.List(ctx, "", func(string, int64) error { cancel(); return nil }), context.Canceled)
	wantKind(t, store.List(ctx, "", nil), context.Canceled)
	wantKind(t, store.Put(ctx, "c", nil), context.Canceled)
	wantKind(t, store.Delete(ctx, "a"), context.Canceled)
	wantList(t, store, "", map[string]int64{"a": 1, "b": 1})

	late, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	wantKind(t, store.Put(late, "c", nil), fault.ErrTryAgain)
}
