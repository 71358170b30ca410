package shard

import (
	"context"
	"slices"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
)

// This file is how others can tell that a rename is, or was, under way.

// noteRenaming tells whoever reads the whole store that series may have passed them by.
func (c *compactor) noteRenaming() {
	c.noteBypass()
	c.lease.do("HSET", c.keys.marker(), "renamed", redisx.NewToken())
}

// errRenaming is the error of a reader of the whole store that a rename has disturbed.
var errRenaming = fault.TryAgainf("series are being renamed, so some might be missed; try again when the rename has ended, and if it was cut off, run it again first")

// withoutRenames fails with errRenaming if any series was on the move while read ran.
func (set *Set) withoutRenames(ctx context.Context, read func() error) error {
	look := func() ([]string, error) {
		tokens := make([]string, set.Len())
		return tokens, set.each(func(s *Shard) error {
			waiting, err := s.parcelTokens(ctx)
			if err != nil {
				return err
			}
			if len(waiting) > 0 {
				return errRenaming
			}
			fields, err := s.readMarker(ctx, "renamed")
			if err == nil {
				tokens[s.index] = fields.text()
			}
			return err
		})
	}
	before, err := look()
	if err != nil {
		return err
	}
	if err := read(); err != nil {
		return err
	}
	after, err := look()
	if err == nil && !slices.Equal(before, after) {
		return errRenaming
	}
	return err
}

// RenameBegun reports whether the rename of a digest has begun and not ended.
func (set *Set) RenameBegun(ctx context.Context, digest string) (bool, error) {
	fields, err := set.readHash(ctx, set.shards[0].keys.renames())
	return fields[digest] != "", err
}

// NoteRename notes that a rename has begun, or that it has ended.
func (set *Set) NoteRename(ctx context.Context, digest string, underWay bool) error {
	return set.shards[0].withFolded(ctx, func(c *compactor) error {
		if underWay {
			c.lease.do("HSET", c.keys.renames(), digest, c.Now())
		} else {
			c.lease.do("HDEL", c.keys.renames(), digest)
		}
		return nil
	})
}
