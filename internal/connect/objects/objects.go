// Package objects keeps named blobs in a folder or an S3-compatible bucket: the
// two stores behind --objects.
//
// The forms of a location are:
//
//	PATH
//	file:///PATH
//	s3://[KEY:SECRET@]BUCKET[/PREFIX][?OPTION=VALUE&...]
//
// A folder is created by the first Put. A bucket must exist. Its options are:
//
//	endpoint=http[s]://HOST[:PORT]  the server, if it is not Amazon's
//	region=NAME                     by default, asked of the server
//	path_style=true|false           whether the bucket goes in the path or the host name
//	credentials=iam                 use the role of the instance, task or pod
//
// With neither KEY:SECRET nor credentials=iam, the login comes from the AWS_*
// variables, the MINIO_* variables or the shared credentials file, in that
// order. The login ends at the last "@", so a secret may be pasted as it is,
// except that "%" is written %25. An "@" in the prefix is written %40.
package objects

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"strings"
	"unicode"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// Store is safe for concurrent use, also by several processes.
//
// A name is a relative path with "/" between its parts, none of them empty, "."
// or "..". No name should be the folder of another, as "a" is of "a/b".
//
// Failures not described below match fault.ErrTryAgain, fault.ErrInvalid or
// context.Canceled, and never fs.ErrNotExist or io.ErrUnexpectedEOF, so an
// outage cannot pass for lost data. No error shows a secret.
type Store interface {
	// Put creates or replaces an object. Readers see all of it or none of it,
	// and it is durable when Put returns nil.
	Put(ctx context.Context, name string, data []byte) error

	// ReadRange fetches exactly size bytes from offset. The error matches
	// fs.ErrNotExist if the object is missing, and io.ErrUnexpectedEOF if it is
	// too short.
	ReadRange(ctx context.Context, name string, offset int64, size int) ([]byte, error)

	// Delete removes an object. A missing one is no error.
	Delete(ctx context.Context, name string) error

	// List visits, in no set order, each object whose name starts with prefix,
	// which need not end at a "/". visit may use the store. An error from it ends
	// the listing and is returned unchanged.
	List(ctx context.Context, prefix string, visit func(name string, size int64) error) error
}

// Open returns the store at a location, without touching it. A location that
// cannot work gives fault.ErrInvalid.
func Open(location string) (Store, error) {
	backend, err := openBackend(location)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", Redact(location), err)
	}
	return &checked{backend, Redact(location)}, nil
}

// checked does what is common to the backends: it refuses bad arguments, and
// says in each error what was being done and where.
type checked struct {
	backend Store
	where   string
}

func (c *checked) Put(ctx context.Context, name string, data []byte) error {
	return c.do(ctx, "write", name, func() error { return c.backend.Put(ctx, name, data) })
}

func (c *checked) ReadRange(ctx context.Context, name string, offset int64, size int) (data []byte, err error) {
	err = c.do(ctx, "read", name, func() error {
		if offset < 0 || size < 0 || offset > math.MaxInt64-int64(size) {
			return fault.Invalidf("no object has %d bytes at offset %d", size, offset)
		}
		data, err = c.backend.ReadRange(ctx, name, offset, size)
		return err
	})
	return data, err
}

func (c *checked) Delete(ctx context.Context, name string) error {
	return c.do(ctx, "delete", name, func() error { return c.backend.Delete(ctx, name) })
}

func (c *checked) List(ctx context.Context, prefix string, visit func(name string, size int64) error) error {
	// A prefix is valid if some name could start with it.
	if !validName(prefix + "x") {
		return c.failure(ctx, "list", prefix, errBadName)
	}
	var visitErr error
	err := c.backend.List(ctx, prefix, func(name string, size int64) error {
		if err := ctx.Err(); err != nil || !validName(name) {
			return err // Other programs' files, and their folder markers, are not objects.
		}
		visitErr = visit(name, size)
		return visitErr
	})
	if visitErr != nil {
		return visitErr
	}
	// The S3 client ends a cancelled listing as if it were complete.
	if err != nil || ctx.Err() != nil {
		return c.failure(ctx, "list", prefix, err)
	}
	return nil
}

func (c *checked) do(ctx context.Context, verb, name string, op func() error) error {
	if !validName(name) {
		return c.failure(ctx, verb, name, errBadName)
	}
	err := ctx.Err()
	if err == nil {
		err = op()
	}
	if err != nil {
		return c.failure(ctx, verb, name, err)
	}
	return nil
}

// failure prefers the end of ctx to err, which is then only its symptom.
func (c *checked) failure(ctx context.Context, verb, name string, err error) error {
	switch ended := ctx.Err(); {
	case errors.Is(ended, context.DeadlineExceeded):
		err = fault.TryAgainf("%w; check that the object store answers, or allow more time", ended)
	case ended != nil:
		err = ended
	}
	return fmt.Errorf("%s %q in %s: %w", verb, name, c.where, err)
}

var errBadName = fault.Invalidf(`a name is a relative path such as "a/b", with no backslash or control character, outside %s`, stagingDir)

// validName holds both backends to the same names, so that a folder can be
// copied to a bucket and back.
func validName(name string) bool {
	top, _, _ := strings.Cut(name, "/")
	return fs.ValidPath(name) && name != "." && top != stagingDir &&
		!strings.ContainsFunc(name, func(r rune) bool { return r == '\\' || unicode.IsControl(r) })
}
