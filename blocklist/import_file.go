package blocklist

import (
	"cmp"
	"fmt"
	"io"
	"net/netip"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/files/listfile"
)

// FileOptions say what a file leaves unsaid.
type FileOptions struct {
	Kind Kind `query:"kind" value:"kind" doc:"The kind of the values, unless the file has a kind column: ip (default), user or device"`
	// Allow needs no WithAllowances.
	Allow  bool   `query:"allow" doc:"Make allowances of the values that the file gives no action"`
	Column string `query:"column" value:"column" doc:"The values' column or JSON field, by name or number from 1"`
	// Bans that overlap private or loopback addresses, or Protected, are skipped and
	// reported, unless KeepPrivate is set.
	Protected   []netip.Prefix
	KeepPrivate bool `query:"keep-private" doc:"Keep bans that overlap private addresses or trusted proxies"`
	// ExpectBad takes a replacement or a download although most of its lines are bad.
	ExpectBad bool
	// Download is set for a file that another party serves. It then names no source, and has
	// its private bans skipped, even if it is an export.
	Download *Download
}

// Download is what is known of a file from the way that it came.
type Download struct {
	// Whole is set if its reader fails unless all that the server meant to send has come.
	Whole bool
	// UsuallyRagged is the [InputReport.Ragged] of the last good download.
	UsuallyRagged bool
}

// ReadFile takes the entries of a plain or gzipped file: a list with or without
// comments, a netset, deny lines, ranges, CSV, JSON, or what CrowdSec or Fail2ban
// prints. Bad lines are reported and passed over. The name is for messages.
func (im *Import) ReadFile(name string, r io.Reader, options FileOptions) error {
	return im.attempt(func() error {
		note := im.note
		if options.Allow && im.options.BansOnly {
			return fault.Invalidf("--allow makes allowances, and --bans-only leaves them out; give one of the two")
		} else if options.Allow {
			note.Action = ban.Allow
		}
		mayAllow := options.Allow || im.options.WithAllowances || im.options.BansOnly
		first := len(im.entries)
		s, err := listfile.Read(r, listfile.Options{
			Kind: ban.Kind(options.Kind), Column: options.Column, Note: note, Zone: im.options.Zone,
			Protected: options.Protected, KeepPrivate: options.KeepPrivate, Foreign: options.Download != nil,
		}, func(e ban.Entry) error {
			if e.Action == ban.Allow && !mayAllow {
				return fault.Invalidf("it allows %s %.100q, which would override every source's bans; "+
					"take its allowances with --with-allowances, or leave them out with --bans-only", e.Key.Kind(), e.Key.Value())
			}
			return im.take(e)
		})
		if err == nil {
			err = im.admitFile(name, s, options, im.entries[first:])
		}
		if err != nil {
			return fmt.Errorf("%s: %w (nothing was stored)", name, err)
		}
		im.scopeIfEmpty[classOf(ban.Kind(cmp.Or(options.Kind, IP)), note.Action)] = true
		im.report.Inputs = append(im.report.Inputs, InputReport{name, s.Format, s.Read, s.Skipped, s.Bad, s.Skips, s.Faults, s.Notes, s.Flags, s.End.Ragged()})
		return nil
	})
}
