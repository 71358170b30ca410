package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/pflag"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/blockapi"
	"github.com/redoubt/redoubt/internal/lane"
	"github.com/redoubt/redoubt/internal/watch"
)

func addWatchFlag(flags *pflag.FlagSet, every *time.Duration) {
	flags.Func("watch-every", "`duration` between the watcher's rounds, the same for all servers (default 15s)", func(text string) error {
		if err := setPeriod(every)(text); err != nil || *every >= 100*time.Millisecond {
			return err
		}
		return errors.New("give 100ms or more")
	})
}

func (s *serving) newWatcher(client redis.UniversalClient, lists *blocklist.DB, graphs *graph.DB, mirrors *blockapi.Mirrors) (*watch.Watcher, error) {
	webhook, err := watch.NewWebhook(s.settings.webhook)
	if err != nil {
		return nil, fmt.Errorf("--webhook: %w", err)
	}
	host, _ := os.Hostname()
	return watch.New(watch.Config{
		Redis: client, Prefix: cmp.Or(s.settings.prefix, defaultPrefix), Series: s.seriesDB.Load, Lists: lists, Graphs: graphs,
		Mirrors: mirrors.Statuses, GateFaults: mirrors.Faults,
		Losses: lane.Noticed.Load, Server: fmt.Sprintf("%s:%d", host, s.listener.Addr().(*net.TCPAddr).Port),
		Every: s.watchEvery, Webhook: webhook, Logger: s.logger(),
	}), nil
}
