package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/pflag"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/front/api/blocklistapi"
	"github.com/redoubt/redoubt/internal/ops/backup"
	"github.com/redoubt/redoubt/internal/ops/watch"
)

func addWatchFlag(flags *pflag.FlagSet, every *time.Duration) {
	flags.Func("watch-every", "`duration` between the watcher's rounds, the same for all servers (default 15s)", func(text string) error {
		if err := setPeriod(every)(text); err != nil || *every >= 100*time.Millisecond {
			return err
		}
		return errors.New("give 100ms or more")
	})
}

func (s *serving) newWatcher(client redis.UniversalClient, lists *blocklist.DB, graphs *graph.DB, mirrors *blocklistapi.Mirrors, backups *backup.Service) (*watch.Watcher, error) {
	webhook, err := watch.NewWebhook(s.settings.webhook)
	if err != nil {
		return nil, fmt.Errorf("--webhook: %w", err)
	}
	mirrorsFolder, err := s.mirrorsFolder()
	if err != nil {
		return nil, err
	}
	// It is named for the Redis as the mirrors' is.
	prefix := cmp.Or(s.settings.prefix, defaultPrefix)
	folder := filepath.Join(s.settings.data, "watch", filepath.Base(mirrorsFolder)+"-"+url.QueryEscape(prefix))
	host, _ := os.Hostname()
	return watch.New(watch.Config{
		Redis: client, Prefix: prefix, Folder: folder, Series: s.seriesDB.Load, Lists: lists, Graphs: graphs,
		Mirrors: mirrors.Statuses, GateFaults: mirrors.Faults, UnrecordedBackup: backups.UnrecordedFailure,
		Losses: redisx.LossesNoticed.Load, Server: fmt.Sprintf("%s:%d", host, s.listener.Addr().(*net.TCPAddr).Port),
		Every: s.watchEvery, Webhook: webhook, Logger: s.logger(),
	}), nil
}
