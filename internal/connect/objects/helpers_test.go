package objects

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/base/fault"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, location string) Store {
	t.Helper()
	store, err := Open(location)
	must(t, err)
	return store
}

func put(t *testing.T, store Store, name, content string) {
	t.Helper()
	must(t, store.Put(t.Context(), name, []byte(content)))
}

func readErr(t *testing.T, store Store, name string, offset int64, size int) error {
	_, err := store.ReadRange(t.Context(), name, offset, size)
	return err
}

func wantContent(t *testing.T, store Store, name, want string) {
	t.Helper()
	if data, err := store.ReadRange(t.Context(), name, 0, len(want)); err != nil || string(data) != want {
		t.Errorf("%s holds %q, %v; want %q", name, data, err, want)
	}
}

func wantList(t *testing.T, store Store, prefix string, want map[string]int64) {
	t.Helper()
	got, visits := map[string]int64{}, 0
	must(t, store.List(t.Context(), prefix, func(name string, size int64) error {
		got[name] = size
		visits++
		return nil
	}))
	if !maps.Equal(got, want) || visits != len(want) {
		t.Errorf("listing %q gave %v in %d visits; want %v", prefix, got, visits, want)
	}
}

// wantKind checks that err is of that kind and no other, and shows no secret.
func wantKind(t *testing.T, err, want error) {
	t.Helper()
	for _, kind := range []error{fs.ErrNotExist, io.ErrUnexpectedEOF, fault.ErrInvalid, fault.ErrTryAgain, context.Canceled} {
		if errors.Is(err, kind) != errors.Is(want, kind) {
			t.Errorf("got %v; want only the kind %q", err, want)
			return
		}
	}
	if strings.Contains(err.Error(), "test-secret") {
		t.Errorf("a secret shows in: %v", err)
	}
}

// wantAllFail checks the kind and the advice of every method's error.
func wantAllFail(t *testing.T, store Store, kind error, advice string) {
	t.Helper()
	for _, err := range []error{
		store.Put(t.Context(), "a/b", []byte("x")),
		readErr(t, store, "a/b", 0, 1),
		store.Delete(t.Context(), "a/b"),
		store.List(t.Context(), "a/", func(string, int64) error { return nil }),
	} {
		wantKind(t, err, kind)
		if err != nil && !strings.Contains(err.Error(), advice) {
			t.Errorf("got %q; want it to say %q", err, advice)
		}
	}
}
