package blocklist

import (
	"context"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/files/table"
)

// adopt takes an entry that a team already enforces, so private addresses too. One
// that cannot be read is reported.
func (im *Import) adopt(input *InputReport, line int, e Entry, err error) error {
	var entry ban.Entry
	if err == nil {
		entry, err = im.parse(e)
	}
	if err == nil {
		input.Read++
		return im.take(entry)
	}
	input.Bad++
	if len(input.Faults) < table.MaxRemarks {
		input.Faults = append(input.Faults, Remark{Line: line, Text: err.Error()})
	}
	return nil
}

func (im *Import) adopted(input InputReport) error {
	if input.Bad > 0 && input.Read == 0 {
		return fault.Invalidf("%s has nothing that can be read (nothing was stored): %s", input.Name, input.Faults[0].Text)
	}
	im.report.Inputs = append(im.report.Inputs, input)
	return nil
}

// ReadSet takes the members of another program's Redis set as bans. It changes
// nothing there. With [ImportOptions.Replace], doing it again catches up.
func (im *Import) ReadSet(ctx context.Context, client redis.UniversalClient, key string, kind Kind) error {
	return im.attempt(func() error {
		if err := ban.Kind(kind).Check(); err != nil {
			return err
		}
		im.scopeIfEmpty[classOf(ban.Kind(kind), ban.Ban)] = true
		source := &redisx.Client{Redis: client, Patience: im.list.db.peer.Client.Patience}
		var keyType string
		if err := source.Retry(ctx, func() (err error) { keyType, err = client.Type(ctx, key).Result(); return err }); err != nil {
			return err
		}
		if keyType == "none" && !im.options.Force {
			return fault.Newf(fault.ErrNotFound, "there is no key %.200q; check its name, or if the set has been emptied, force it (--force)", key)
		}
		if keyType != "set" && keyType != "none" {
			return fault.Invalidf("key %.200q is a %s; only sets can be adopted", key, keyType)
		}
		members, err := scanSet(ctx, source, key)
		if err != nil {
			return err
		}
		input := InputReport{Name: key, Format: "set"}
		for i, member := range members {
			if err := im.adopt(&input, i+1, Entry{Kind: kind, Value: member}, nil); err != nil {
				return err
			}
		}
		return im.adopted(input)
	})
}

// scanSet starts again after a failure, since a cursor means nothing to another server.
func scanSet(ctx context.Context, source *redisx.Client, key string) (members []string, err error) {
	err = source.Retry(ctx, func() error {
		members = nil
		scan := source.Redis.SScan(ctx, key, 0, "", 1000).Iterator()
		for member := range scan.Vals(ctx) {
			members = append(members, member)
			if len(members) > MaxImport {
				break
			}
		}
		return scan.Err()
	})
	slices.Sort(members)
	return slices.Compact(members), err
}
