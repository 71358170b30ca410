package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/redoubt/redoubt/internal/connect/localredis"
	"github.com/redoubt/redoubt/internal/connect/redisurl"
	"github.com/redoubt/redoubt/internal/ops/demo"
	"github.com/redoubt/redoubt/internal/ops/rules"
	"github.com/redoubt/redoubt/internal/ops/watch"
)

// demoReadings is an hour's. Tests load fewer.
var demoReadings = 3600

// loadDemoSeries notes the stores in ready, and returns what goes on writing to them.
func (s *serving) loadDemoSeries(ctx context.Context, watcher *watch.Watcher, ruleFiles *rules.Files, ready *started) (feed func(context.Context), err error) {
	bar := s.newProgress().begin("Loading the demo", int64(demo.Sensors*demoReadings))
	loaded, err := demo.LoadSeries(ctx, s.seriesDB.Load(), s.now(), demoReadings, func(points int) { _ = bar.Add(points) })
	_ = bar.Finish()
	if err != nil {
		return nil, err
	}
	info, err := s.series.Load().Info(ctx, loaded.SensorStore())
	if err != nil {
		return nil, err
	}
	ready.Demo, ready.DemoWeb = &info, loaded.WebStore()
	// A made-up alert must not wake anyone.
	if s.settings.webhook == "" && len(s.settings.alertmanagers) == 0 {
		if err := ruleFiles.Include("the demo", loaded.Rules()); err != nil {
			return nil, err
		}
	}
	if err := loaded.Backdate(ctx, watcher); err != nil {
		s.logger().Warn("the demo's stores have no history in the console's overview", "error", err)
	}
	return func(ctx context.Context) {
		if err := loaded.Feed(ctx, s.now); err != nil && ctx.Err() == nil {
			s.logger().Warn("the demo has stopped writing", "error", err)
		}
	}, nil
}

const demoGuide = `
Store %[2]s has an hour of generated readings: %[3]s series, %[4]s points.
Memory in Redis: %[5]s.
Store %[7]s has a week of a web site's metrics, with rollups. Both go on growing for a few hours.

Write a point, and read it back:
  curl %[1]s/v1/series/%[2]s/write -d '{"name":"humidity","labels":{"room":"A1"},"value":48.5}'
  curl '%[1]s/v1/series/%[2]s/latest?selector=humidity'

Average each site's temperature by quarter of an hour:
  curl '%[1]s/v1/series/%[2]s/query?selector=temp&from=now-1h&step=15m&by=site'

Or chart it by the minute, in another terminal:
  %[6]s series query temp --store %[2]s --from now-1h --step 1m --by site --format chart

`

const demoListGuide = `List %[2]s bans a few addresses. Ask the gate about one, as a gateway would:
  curl -i -H 'X-Forwarded-For: %[3]s' %[1]s/gate/%[2]s

`

const demoGraphGuide = `Graph %[2]s has generated follows among %[3]d users. List the newest followers of the most popular:
  curl '%[1]s/v1/graph/%[2]s/followers?user=%[4]s&limit=3'

`

func (a *app) printStarted(ready started) {
	a.println("Redoubt is listening on %s", ready.URL)
	if ready.GateURL != "" {
		a.println("The gate alone is on %s", ready.GateURL)
	}
	if ready.RESPURL != "" {
		a.println("Clients of RedisTimeSeries can connect to %s", ready.RESPURL)
	}
	if a.settings.tokens != "" {
		a.println("Callers need a token from %s, as in curl -H 'Authorization: Bearer SECRET'", printable(a.settings.tokens))
	}
	if info := ready.Demo; info != nil {
		fmt.Fprintf(a.out, demoGuide, ready.URL, info.Store, comma(info.Series), comma(info.Points),
			describeMemory(*info), printable(a.invocation()), ready.DemoWeb)
		fmt.Fprintf(a.out, demoListGuide, ready.URL, ready.DemoList, demo.BannedAddress)
		fmt.Fprintf(a.out, demoGraphGuide, ready.URL, ready.DemoGraph, demo.GraphUsers, demo.PopularUser)
	}
	a.println("Open the console at %s/ in a browser. Press Ctrl-C to stop.", ready.URL)
}

// invocation returns the start of a command that reaches the same stores as this
// one, from any shell. A password is left for the reader to fill in.
func (a *app) invocation() string {
	words := []string{shellQuote(a.Program)}
	if a.settings.redis != "" {
		words = append(words, "--redis", shellQuote(redisurl.Redact(a.settings.redis)))
	} else if a.settings.data != localredis.DefaultDir() {
		words = append(words, "--data", shellQuote(a.settings.data))
	}
	if a.settings.prefix != defaultPrefix {
		words = append(words, "--prefix", shellQuote(a.settings.prefix))
	}
	if a.settings.allowEviction {
		words = append(words, "--allow-eviction")
	}
	return strings.Join(words, " ")
}
