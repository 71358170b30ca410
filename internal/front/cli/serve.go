package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/wait"
	"github.com/redoubt/redoubt/internal/front/api/blocklistapi"
	"github.com/redoubt/redoubt/internal/front/api/graphapi"
	"github.com/redoubt/redoubt/internal/front/api/seriesapi"
	"github.com/redoubt/redoubt/internal/front/auth"
	"github.com/redoubt/redoubt/internal/front/bouncer"
	"github.com/redoubt/redoubt/internal/front/server"
	"github.com/redoubt/redoubt/internal/front/tsapi"
	"github.com/redoubt/redoubt/internal/ops/demo"
	"github.com/redoubt/redoubt/internal/ops/rules"
	"github.com/redoubt/redoubt/series"
)

// serving is one run of serve.
type serving struct {
	*app
	http        httpFlags
	demo        bool
	gate        gateFlags
	resp        respFlags
	backup      backupFlags
	watchEvery  time.Duration
	ruleFiles   []string
	externalURL string

	listener, gateListener net.Listener
	respListener           net.Listener
	front                  *server.Front
	respServer             *tsapi.Server
	listeners              *errgroup.Group
	tokens                 func() auth.Tokens
	certificate            func() tls.Certificate
	// series is nil until Redis has answered.
	series atomic.Pointer[seriesapi.Service]
}

func (a *app) serveCommand() *cobra.Command {
	cmd := command("serve", "Serve the console, the HTTP API, the gate, and the protocols of Prometheus, Influx and RedisTimeSeries", `
redoubt serve --demo
redoubt serve --redis redis://127.0.0.1:6379 --listen 127.0.0.1:8000
redoubt serve --listen :7379 --tokens tokens.toml --tls-cert cert.pem --tls-key key.pem
redoubt serve --rules threshold.yml --rules silence.yml --alertmanager http://127.0.0.1:9093
redoubt serve --resp-listen 127.0.0.1:6380
redoubt serve --gate-listen 10.0.0.5:7380 --trusted-proxy 10.0.0.0/24`, cobra.NoArgs)
	s := &serving{app: a}
	s.http.add(cmd)
	cmd.Flags().BoolVar(&s.demo, "demo", false, "first load generated readings, bans and follows, under the names demo and demo-web, and go on adding readings")
	s.gate.add(cmd.Flags())
	s.resp.add(cmd.Flags())
	s.backup.add(cmd)
	addWatchFlag(cmd.Flags(), &s.watchEvery)
	cmd.Flags().StringArrayVar(&s.ruleFiles, "rules", nil, "`file` of Prometheus's alerting and recording rules; it is read again when it changes; repeatable")
	cmd.Flags().StringVar(&s.externalURL, "external-url", "", "`URL` at which people reach this server, for the links in alerts (default: that of --listen)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ruleConfig, err := s.readRules()
		if err != nil {
			return err
		}
		if err := s.secure(); err != nil {
			return err
		}
		defer s.listener.Close()
		if s.gate.listen != "" {
			if s.gateListener, err = server.ListenForGate(s.gate.listen); err != nil {
				return err
			}
			defer s.gateListener.Close()
		}
		if s.resp.listen != "" {
			if err := s.bindRESP(); err != nil {
				return err
			}
			defer s.respListener.Close()
		}
		ctx, stop := context.WithCancel(cmd.Context())
		s.listen(ctx, a.savedGate(s.gate))
		err = a.withRedisAnyway(ctx, func(client redis.UniversalClient, outage error) error {
			return s.serve(ctx, client, ruleConfig, outage)
		})
		stop()
		return cmp.Or(err, s.listeners.Wait())
	}
	return cmd
}

// started is what serve prints once it is ready.
type started struct {
	URL       string          `json:"url"`
	GateURL   string          `json:"gate_url,omitempty"`
	RESPURL   string          `json:"resp_url,omitempty"`
	Demo      *seriesapi.Info `json:"demo,omitempty"`
	DemoWeb   string          `json:"demo_web,omitempty"`
	DemoList  string          `json:"demo_list,omitempty"`
	DemoGraph string          `json:"demo_graph,omitempty"`
}

func (s *serving) serve(ctx context.Context, client redis.UniversalClient, ruleConfig rules.Config, outage error) error {
	ready := started{URL: s.url(), RESPURL: s.respURL()}
	if s.gateListener != nil {
		ready.GateURL = "http://" + s.gateListener.Addr().String()
	}
	if outage == nil {
		// A Redis that is loading its data, or is busy, has answered but is as good as down.
		contact, cancel := context.WithTimeout(ctx, 3*time.Second)
		db, err := s.openSeries(contact, client)
		cancel()
		if err == nil {
			defer db.Close()
			s.offerSeries(db)
		} else if !errors.Is(err, fault.ErrTryAgain) {
			return err
		}
		outage = err
	}
	if outage != nil && s.demo {
		return outage
	} else if outage != nil {
		s.logger().Warn("starting without Redis; the gate answers from the lists in --data and in SQL until Redis is back", "error", outage)
	}

	database, err := s.openServedSQL(ctx)
	if err != nil {
		return err
	} else if database != nil {
		defer database.Close()
	}
	options := s.blocklistOptions(database)
	options.VerifyEvery = s.gate.verifyEvery
	opening, cancel := startDuringOutage(ctx, outage, 0)
	defer cancel()
	lists, err := blocklist.Open(opening, client, options)
	if err != nil {
		return err
	}
	defer lists.Close()
	graphs, err := graph.Open(opening, client, s.graphOptions(database))
	if err != nil {
		return err
	}
	defer graphs.Close()
	if s.demo {
		ready.DemoList, err = demo.LoadList(ctx, lists)
		if err == nil {
			ready.DemoGraph, err = demo.LoadGraph(ctx, graphs, s.now())
		}
		if err != nil {
			return fmt.Errorf("loading the demo: %w", err)
		}
	}
	mirrors, gate, err := s.openGate(ctx, lists, s.gate, outage)
	if err != nil {
		return err
	}
	backups, schedule, err := s.openBackups(client, database)
	if err != nil {
		return err
	}
	watcher, err := s.newWatcher(client, lists, graphs, mirrors, backups)
	if err != nil {
		return err
	}
	evaluator := s.newRules(ruleConfig, client, watcher)
	subscriptions := s.newFeeds(lists, s.front.Budget())
	feed := func(context.Context) {}
	if s.demo {
		if feed, err = s.loadDemoSeries(ctx, watcher, ruleConfig.Files, &ready); err != nil {
			return fmt.Errorf("loading the demo: %w", err)
		}
	}
	s.openServer(ctx, evaluator, server.Config{
		Series:  s.series.Load,
		Block:   blocklistapi.New(lists, s.settings.trustedProxies, mirrors).WithFeeds(subscriptions),
		Graph:   graphapi.New(graphs, client, s.now),
		Planner: s.planner(client),
		Doctor:  s.doctor(client),
		Backups: backups,
		Watcher: watcher,
		Gate:    gate,

		Bouncers: bouncer.New(lists, mirrors, s.logger()).Routes(),
		Ready:    (&redisx.Client{Redis: client, Ack: redisx.Ack(s.settings.ack.Ack), Sentinel: s.sentinel()}).Ready,
	})
	if err := cmp.Or(show(s.app, ready, nil, func() { s.printStarted(ready) }), s.out.Flush()); err != nil {
		return err
	}
	return s.run(ctx, client, mirrors.Follow, schedule, watcher.Run, evaluator.Run, subscriptions.Run, feed)
}

// run does the jobs until ctx ends or a listener fails.
func (s *serving) run(ctx context.Context, client redis.UniversalClient, jobs ...func(context.Context)) error {
	// Background work outlasts ctx, for the requests that are left to finish.
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	var work sync.WaitGroup
	defer work.Wait()
	defer stop()
	for _, job := range jobs {
		work.Go(func() { job(background) })
	}
	if s.series.Load() == nil {
		work.Go(func() { s.holdSeriesOpen(background, client) })
	}
	return s.listeners.Wait()
}

func (s *serving) offerSeries(db *series.DB) {
	s.series.Store(seriesapi.New(db, s.now))
}

// holdSeriesOpen opens the series stores as soon as it can, and closes them when ctx ends.
func (s *serving) holdSeriesOpen(ctx context.Context, client redis.UniversalClient) {
	for logged := ""; ctx.Err() == nil; {
		db, err := s.openSeries(ctx, client)
		if err == nil {
			s.offerSeries(db)
			<-ctx.Done()
			_ = db.Close()
			return
		}
		if errors.Is(err, fault.ErrInvalid) && err.Error() != logged {
			logged = err.Error()
			s.logger().Error("the series stores cannot be opened", "error", err)
		}
		wait.For(ctx, time.Second)
	}
}
