package backup

import (
	"context"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// progress is what Redis remembers of restores that have not ended. For each of their
// stores it has the backup's id, followed by filled once all its data is stored.
type progress map[string]string

const filled = " filled"

func (s *Service) progressKey() string { return s.config.Prefix + ":backup:progress" }

func (n Name) field() string { return string(n.Kind) + " " + n.Name }

func (r *restoring) readProgress(ctx context.Context) (p progress, err error) {
	err = r.client.Retry(ctx, func() (err error) {
		p, err = r.config.Redis.HGetAll(ctx, r.progressKey()).Result()
		return err
	})
	if err != nil || r.Backup != "" {
		return p, err
	}
	// The newest backup may be one of what that restore left.
	for _, s := range r.picked {
		if id := strings.TrimSuffix(p[s.name().field()], filled); id != "" && id != r.folder.id {
			return nil, fault.Newf(fault.ErrConflict, "a restore of backup %s was cut short, and the newest is %s; name the one to restore", id, r.folder.id)
		}
	}
	return p, nil
}

func (r *restoring) noteProgress(ctx context.Context, name Name, value string) error {
	return r.client.Retry(ctx, func() error { return r.config.Redis.HSet(ctx, r.progressKey(), name.field(), value).Err() })
}

func (r *restoring) forgetProgress(ctx context.Context, steps []step) error {
	var fields []string
	for _, s := range steps {
		fields = append(fields, s.name().field())
	}
	for some := range slices.Chunk(fields, 1000) {
		if err := r.client.Retry(ctx, func() error { return r.config.Redis.HDel(ctx, r.progressKey(), some...).Err() }); err != nil {
			return err
		}
	}
	return nil
}
