package cli

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/promapi"
	"github.com/redoubt/redoubt/internal/front/promparse"
	"github.com/redoubt/redoubt/internal/ops/rules"
	"github.com/redoubt/redoubt/internal/ops/watch"
)

// readRules returns as much of the rules' config as needs no Redis, so that a bad file is refused at once.
func (s *serving) readRules() (config rules.Config, err error) {
	for _, address := range s.settings.alertmanagers {
		a, err := rules.NewAlertmanager(address)
		if err != nil {
			return config, fmt.Errorf("--alertmanager: %w", err)
		}
		config.Alertmanagers = append(config.Alertmanagers, a)
	}
	if s.externalURL != "" {
		u, err := url.Parse(strings.TrimRight(s.externalURL, "/"))
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery+u.Fragment != "" {
			return config, fault.Invalidf("--external-url: give an http:// or https:// URL with only a host and a path")
		}
		config.ExternalURL = *u
	}
	if config.Files, err = rules.ReadFiles(s.ruleFiles, promparse.Expr); err != nil {
		return config, fmt.Errorf("--rules: %w", err)
	}
	return config, nil
}

// newRules completes the config, and has the watcher report on the rules.
func (s *serving) newRules(config rules.Config, client redis.UniversalClient, watcher *watch.Watcher) *rules.Manager {
	config.Redis, config.Prefix, config.Series = client, cmp.Or(s.settings.prefix, defaultPrefix), s.seriesDB.Load
	config.Query, config.Timeout, config.Memory = promapi.RuleQuery(s.http.maxSamples), s.http.queryTimeout, s.front.Budget()
	config.Watcher, config.Logger, config.OwnURL = watcher, s.logger(), s.url()
	if address := s.listener.Addr().(*net.TCPAddr); address.IP.IsUnspecified() {
		config.OwnURL = strings.Replace(config.OwnURL, address.String(), watcher.Server, 1)
	}
	manager := rules.New(config)
	watcher.Rules = manager
	return manager
}
