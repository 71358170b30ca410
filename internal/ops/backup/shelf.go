package backup

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/connect/objects"
)

// Shelf is a folder or a bucket with a folder for each backup. It leaves alone
// whatever else is there.
type Shelf struct {
	objects objects.Store
	// where shows no secret.
	where string
}

// OpenShelf takes a location as --objects does, and touches nothing.
func OpenShelf(location string) (*Shelf, error) {
	store, err := objects.Open(location)
	return &Shelf{store, objects.Redact(location)}, err
}

// requestPatience ends a request that stalls, which would else stop the schedule for good.
const requestPatience = 5 * time.Minute

func (sh *Shelf) put(ctx context.Context, id, name string, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, requestPatience)
	defer cancel()
	return sh.objects.Put(ctx, id+"/"+name, data)
}

func (sh *Shelf) remove(ctx context.Context, id, name string) error {
	ctx, cancel := context.WithTimeout(ctx, requestPatience)
	defer cancel()
	return sh.objects.Delete(ctx, id+"/"+name)
}

func (sh *Shelf) get(ctx context.Context, id, name string, size int64) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestPatience)
	defer cancel()
	data, err := sh.objects.ReadRange(ctx, id+"/"+name, 0, int(size))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, damaged(id, name, "is missing")
	} else if errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, damaged(id, name, "is cut short")
	}
	return data, err
}

// folder is what a shelf has under one id.
type folder struct {
	id    string
	sizes map[string]int64
	// Both are nil for a backup that is unfinished.
	manifest *manifest
	damage   error
}

// folders returns those whose ids have a prefix, newest first, with no manifest read.
func (sh *Shelf) folders(ctx context.Context, prefix string) ([]*folder, error) {
	ctx, cancel := context.WithTimeout(ctx, requestPatience)
	defer cancel()
	byID := map[string]*folder{}
	err := sh.objects.List(ctx, prefix, func(path string, size int64) error {
		if id, name, ok := strings.Cut(path, "/"); ok && idPattern.MatchString(id) {
			byID[id] = cmp.Or(byID[id], &folder{id: id, sizes: map[string]int64{}})
			byID[id].sizes[name] = size
		}
		return nil
	})
	return slices.SortedFunc(maps.Values(byID), func(a, b *folder) int { return cmp.Compare(b.id, a.id) }), err
}

// survey returns every folder, newest first, with its manifest.
func (sh *Shelf) survey(ctx context.Context) ([]*folder, error) {
	all, err := sh.folders(ctx, "")
	for i := 0; i < len(all) && err == nil; i++ {
		f := all[i]
		f.manifest, err = sh.readManifest(ctx, f)
		if errors.Is(err, fault.ErrDamaged) {
			f.damage, err = err, nil
		} else if f.manifest != nil {
			f.damage = f.checkSizes(f.manifest.Stores)
		}
	}
	return all, err
}

func (sh *Shelf) readManifest(ctx context.Context, f *folder) (*manifest, error) {
	size, finished := f.sizes[manifestName]
	if !finished {
		return nil, nil
	}
	data, err := sh.get(ctx, f.id, manifestName, size)
	if err != nil {
		return nil, err
	}
	line, err := sh.get(ctx, f.id, checksumName, int64(len(checksumLine(nil))))
	if err != nil {
		return nil, err
	}
	return parseManifest(f.id, data, string(line))
}

// checkSizes finds the damage that a listing shows.
func (f *folder) checkSizes(stores []savedStore) error {
	for _, s := range stores {
		for _, file := range s.Files {
			if size, found := f.sizes[file.Name]; !found {
				return damaged(f.id, file.Name, "is missing")
			} else if size != file.Bytes {
				return damaged(f.id, file.Name, "has changed in size")
			}
		}
	}
	return nil
}

// find returns the one folder whose id is, or starts with, id.
func (sh *Shelf) find(all []*folder, id string) (*folder, error) {
	matches := slices.DeleteFunc(slices.Clone(all), func(f *folder) bool { return !strings.HasPrefix(f.id, strings.TrimSuffix(id, "/")) })
	if len(matches) == 0 {
		return nil, fault.Newf(fault.ErrNotFound, "there is no backup %.80q in %s; backup list shows their ids, and --from names another place", id, sh.where)
	} else if len(matches) > 1 {
		return nil, fault.Invalidf("%d backups start with %q, such as %s; give more of the id", len(matches), id, matches[0].id)
	}
	return matches[0], nil
}

// open returns a backup that has a manifest. With no id that is the newest, by preference
// of a key prefix: it never passes over a damaged one in silence.
func (sh *Shelf) open(ctx context.Context, id, prefix string) (f *folder, err error) {
	all, err := sh.survey(ctx)
	if err == nil && id != "" {
		f, err = sh.find(all, id)
	} else if err == nil {
		f, err = sh.newest(all, prefix)
	}
	if err != nil || f.manifest != nil {
		return f, err
	}
	return nil, cmp.Or(f.damage, fault.Damagedf("backup %s has no manifest: it is still being taken, or was cut short; use another", f.id))
}

func (sh *Shelf) newest(all []*folder, prefix string) (*folder, error) {
	others := map[string]*folder{}
	for _, f := range all {
		switch m := f.manifest; {
		case m != nil && m.Prefix == prefix:
			return f, nil
		case m != nil:
			others[m.Prefix] = cmp.Or(others[m.Prefix], f)
		case f.damage != nil:
			return nil, f.damage
		}
	}
	prefixes := slices.Sorted(maps.Keys(others))
	if len(prefixes) == 0 {
		return nil, fault.Newf(fault.ErrNotFound, "there is no finished backup in %s; --from names the folder or bucket that has a folder for each", sh.where)
	} else if len(prefixes) > 1 {
		return nil, fault.Invalidf("%s has backups of the prefixes %s, and none of %s; name one by its id", sh.where, strings.Join(prefixes, " and "), prefix)
	}
	return others[prefixes[0]], nil
}

// discard removes the manifest first, so that what is left never passes for a backup.
func (sh *Shelf) discard(ctx context.Context, f *folder) error {
	_ = sh.put(ctx, f.id, unfinishedName, nil) // A full disk must not stop a removal.
	others := slices.DeleteFunc(slices.Collect(maps.Keys(f.sizes)), func(name string) bool { return name == manifestName || name == unfinishedName })
	for _, name := range slices.Concat([]string{manifestName}, others, []string{unfinishedName}) {
		if err := sh.remove(ctx, f.id, name); err != nil {
			return err
		}
	}
	return nil
}

// List describes the backups, newest first. It reads only their manifests.
func (sh *Shelf) List(ctx context.Context) (Inventory, error) {
	all, err := sh.survey(ctx)
	listing := Inventory{Location: sh.where, Backups: []Backup{}}
	for _, f := range all {
		listing.Backups = append(listing.Backups, f.describe())
	}
	return listing, err
}

// Verify reads a backup and checks every checksum. With no id it takes the newest, by
// preference of a key prefix. A partial backup is described, and is an error.
func (sh *Shelf) Verify(ctx context.Context, id, prefix string, progress func(doing string, bytes, total int64)) (Backup, error) {
	f, err := sh.open(ctx, id, prefix)
	if err != nil {
		return Backup{}, err
	} else if f.damage != nil {
		return Backup{}, f.damage
	}
	m := f.manifest
	if err := sh.check(ctx, f.id, m.Stores, progress); err != nil {
		return Backup{}, err
	} else if len(m.Missing) > 0 {
		return f.describe(), m.partial(fault.Damagedf("%s", m.Missing[0].Reason))
	}
	return f.describe(), nil
}

// Delete removes a backup, whatever its state.
func (sh *Shelf) Delete(ctx context.Context, id string) (Backup, error) {
	all, err := sh.survey(ctx)
	if err != nil {
		return Backup{}, err
	}
	f, err := sh.find(all, id)
	if err != nil {
		return Backup{}, err
	} else if f.id != strings.TrimSuffix(id, "/") {
		return Backup{}, fault.Invalidf("deleting takes a whole id; give it as %s", f.id)
	}
	return f.describe(), sh.discard(ctx, f)
}
