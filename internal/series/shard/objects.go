package shard

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/layout"
)

// Objects is where cold files are kept; series.Objects has the contract.
type Objects interface {
	Put(ctx context.Context, name string, data []byte) error
	ReadRange(ctx context.Context, name string, offset int64, size int) ([]byte, error)
	Delete(ctx context.Context, name string) error
	List(ctx context.Context, prefix string, visit func(name string, size int64) error) error
}

// timeoutObjects ends a request that stalls, which would else hold a lease for ever.
type timeoutObjects struct{ Objects }

const objectTimeout = 2 * time.Minute

func (p timeoutObjects) Put(ctx context.Context, name string, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, objectTimeout)
	defer cancel()
	return p.Objects.Put(ctx, name, data)
}

func (p timeoutObjects) ReadRange(ctx context.Context, name string, offset int64, size int) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, objectTimeout)
	defer cancel()
	return p.Objects.ReadRange(ctx, name, offset, size)
}

// objectError gives a kind to an error of a caller's own object store.
func objectError(err error) error {
	if err == nil || errors.Is(err, fault.ErrInvalid) || errors.Is(err, fault.ErrTryAgain) || errors.Is(err, fault.ErrDamaged) {
		return err
	}
	return fault.TryAgainf("the object store failed (%w); check it, then try again", err)
}

func (set *Set) needObjects() error {
	if set.Objects == nil {
		return fault.Invalidf("store %s has a cold tier, but this process has no object store; give it one with --objects (Options.Objects)", set.Store)
	}
	return nil
}

// ClaimObjects makes this process's object store the store's own.
func (set *Set) ClaimObjects(ctx context.Context) error {
	if err := set.needObjects(); err != nil {
		return err
	}
	// Some servers create a mistyped bucket on a write, but none on a listing.
	if err := set.Objects.List(ctx, set.objectMarker(), func(string, int64) error { return nil }); err != nil {
		return objectError(err)
	}
	return objectError(set.Objects.Put(ctx, set.objectMarker(), []byte(set.Identity)))
}

// checkObjects refuses any other. A host with its own empty folder would else
// archive to where no other can read, and call the real files lost.
func (set *Set) checkObjects(ctx context.Context) error {
	if err := set.needObjects(); err != nil || set.ownsObjects.Load() {
		return err
	}
	_, err := set.Objects.ReadRange(ctx, set.objectMarker(), 0, len(set.Identity))
	if errors.Is(err, fs.ErrNotExist) {
		return fault.Newf(fault.ErrConflict, "this is not the object store that has the cold tier of store %s: it lacks %s; give every process the same --objects", set.Store, set.objectMarker())
	}
	set.ownsObjects.Store(err == nil)
	return objectError(err)
}

// RemoveObjects deletes the store's files. If this process's object store is not
// the one that has them, it says where they are left.
func (set *Set) RemoveObjects(ctx context.Context) error {
	if err := set.checkObjects(ctx); errors.Is(err, fault.ErrInvalid) {
		set.Logger.Warn("a dropped store's cold files are out of reach; delete them by hand", "store", set.Store, "folder", set.objectFolder(), "error", err)
		return nil
	} else if err != nil {
		return err
	}
	var names []string
	err := set.Objects.List(ctx, set.objectFolder(), func(name string, _ int64) error {
		names = append(names, name)
		return nil
	})
	slices.Sort(names) // The marker goes last, in case this has to be done again.
	for i := 0; i < len(names) && err == nil; i++ {
		err = set.Objects.Delete(ctx, names[i])
	}
	return objectError(err)
}

// coldFiles is what a sweep learns of a shard's files.
type coldFiles struct {
	// listed is set if the store has a cold tier.
	listed bool
	// sizes is of those that existed when the sweep began, unless err is set.
	sizes map[uint64]int64
	err   error
	// inUse is the bytes of each that heads refer to.
	inUse map[uint64]int64
	// lastBatch is what the series before the ref next last added to inUse.
	lastBatch map[uint64]int64
	next      uint32
	// sparse is those that an earlier sweep found to be mostly unused, or to hold deleted points.
	sparse map[uint64]bool
	// holdDeleted is set if this one has found any that may hold them.
	holdDeleted bool
	// condemned is those that it found wholly unused, and since when.
	condemned map[string]string
}

// A file of which less than this share is in use has the rest moved to a new one.
const sparseBelowPercent = 40

const sparseMark = "sparse"

func (c *coldFiles) list(ctx context.Context, s *Shard) {
	*c = coldFiles{sizes: map[uint64]int64{}, inUse: map[uint64]int64{}, sparse: map[uint64]bool{}}
	c.listed = s.Rules().HasObjects
	if !c.listed {
		return
	}
	c.err = s.set.checkObjects(ctx)
	if c.err != nil {
		return
	}
	c.condemned, c.err = s.set.readHash(ctx, s.keys.condemned())
	if c.err != nil {
		return
	}
	c.err = objectError(s.Objects.List(ctx, s.fileFolder(), func(name string, size int64) error {
		text := strings.TrimSuffix(strings.TrimPrefix(name, s.fileFolder()), ".cold")
		if number, err := strconv.ParseUint(text, 16, 64); err == nil && name == s.fileName(number) {
			c.sizes[number], c.sparse[number] = size, c.condemned[fileField(number)] == sparseMark
		}
		return nil
	}))
}

// usable is false once the object store has failed, which collectFiles reports.
func (c *coldFiles) usable() bool { return c.listed && c.err == nil }

func fileField(number uint64) string { return strconv.FormatUint(number, 16) }

// note counts the cold parts of a batch. One that is done again, after the lease was lost,
// replaces its earlier count, which would else hide a file's deleted points.
func (c *coldFiles) note(series []*staged) {
	if series[0].ref < c.next {
		for number, size := range c.lastBatch {
			c.inUse[number] -= size
		}
	}
	c.lastBatch, c.next = map[uint64]int64{}, series[len(series)-1].ref+1
	for _, h := range series {
		for _, p := range h.head.Parts {
			if p.Kind == layout.Cold {
				c.lastBatch[p.Number] += int64(p.Size + len(appendIndexEntry(nil, h.id, p)))
			}
		}
	}
	for number, size := range c.lastBatch {
		c.inUse[number] += size
	}
}

// collectFiles deletes those that have been out of use for the grace period, and
// notes the others that are. The wait covers a file uploaded but not yet referred
// to, a reader under way, and a reference that a failover brings back.
func (s *Shard) collectFiles(ctx context.Context, sw *sweep) error {
	c := &sw.files
	if c.err != nil {
		return stuckError{c.err}
	}
	marks := map[string]string{}
	for number, size := range c.sizes {
		field := fileField(number)
		since, err := strconv.ParseInt(c.condemned[field], 10, 64)
		switch used := c.inUse[number]; {
		case used > 0 && sw.lastDelete != "" && used+int64(fileOverhead) < size:
			marks[field], c.holdDeleted = sparseMark, true
		case used > 0 && (c.sparse[number] || 100*(used+int64(fileOverhead)) < sparseBelowPercent*size):
			marks[field] = sparseMark
		case used > 0:
		case err != nil || since > sw.latest:
			marks[field] = strconv.FormatInt(sw.latest, 10)
		case sw.now-since < s.Tuning.FileGrace.Microseconds():
			marks[field] = c.condemned[field]
		default:
			if err := s.Objects.Delete(ctx, s.fileName(number)); err != nil {
				return stuckError{objectError(err)}
			}
			sw.FilesDeleted++
		}
	}
	if maps.Equal(marks, c.condemned) && sw.lastDelete == "" {
		return nil
	}
	// Under the lease, which also lets it run at maxmemory.
	return s.awaitLease(ctx, func(c *compactor) error {
		c.lease.do("UNLINK", s.keys.condemned())
		for field, mark := range marks {
			if err := c.lease.makeRoom(ctx, 1); err != nil {
				return err
			}
			c.lease.do("HSET", s.keys.condemned(), field, mark)
		}
		if sw.lastDelete != "" {
			c.lease.do("HSET", s.keys.marker(), "erased", sw.lastDelete)
		}
		return nil
	})
}
