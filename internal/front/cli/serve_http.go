package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"runtime"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/reach"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/auth"
	"github.com/redoubt/redoubt/internal/front/influx"
	"github.com/redoubt/redoubt/internal/front/ingest"
	"github.com/redoubt/redoubt/internal/front/promapi"
	"github.com/redoubt/redoubt/internal/front/promread"
	"github.com/redoubt/redoubt/internal/front/promwrite"
	"github.com/redoubt/redoubt/internal/front/server"
	"github.com/redoubt/redoubt/internal/ops/rules"
)

// httpFlags are serve's flags for where it listens, and for how much it takes on.
type httpFlags struct {
	listen, certificate, key string
	maxQueries, maxSamples   int
	queryTimeout             time.Duration
	writes                   ingest.Limits
	requestMemory            int64
}

func (h *httpFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&h.listen, "listen", "127.0.0.1:7379", "`address` to listen on; any but a loopback one needs --tokens")
	flags.StringVar(&h.certificate, "tls-cert", "", "PEM `file` of the certificate with which --listen and --resp-listen speak TLS; it is read again when it changes")
	flags.StringVar(&h.key, "tls-key", "", "PEM `file` of that certificate's key")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	flags.IntVar(&h.maxQueries, "max-queries", max(2*runtime.GOMAXPROCS(0), 4), "how many queries of time series run at once")
	flags.IntVar(&h.maxSamples, "max-samples", promread.DefaultMaxSamples, "how many samples a PromQL query may hold, at 16 bytes each")
	flags.Func("query-timeout", "`duration` that a PromQL query may take (default 30s)", setPeriod(&h.queryTimeout))
	flags.Func("max-write", "the most `bytes` of a collector's request as sent; it may decompress to twice that (default 32MiB)", func(text string) error {
		size, err := humanize.ParseBytes(text)
		if err != nil || size < 64<<10 || size > 256<<20 {
			return errors.New("give a size from 64KiB to 256MiB")
		}
		h.writes = ingest.LimitsFor(int(size))
		return nil
	})
	flags.Func("request-memory", "the most `bytes` that all requests and connections hold together (default 384MiB, or less under a cap on memory)", func(text string) error {
		size, err := humanize.ParseBytes(text)
		if err != nil || size < leastRequestMemory || size > 1<<50 {
			return errors.New("give a size from 32MiB up")
		}
		h.requestMemory = int64(size)
		return nil
	})
}

const leastRequestMemory = 32 << 20

// budgetMemory has Go collect its garbage before the process reaches its cgroup's cap, and
// returns what requests may hold. By default that leaves room for the writes and queries
// that other flags were raised for, and most of any cap for the rest of the process.
func (h *httpFlags) budgetMemory() int64 {
	limit, _ := memlimit.Set() // With no cgroup to ask, it gives Go's own limit.
	if h.requestMemory != 0 {
		return h.requestMemory
	}
	wanted := max(server.DefaultMemory, 12*int64(h.writes.Body))
	if h.maxSamples > promread.DefaultMaxSamples {
		wanted = max(wanted, 64*int64(h.maxSamples))
	}
	return max(min(wanted, limit/2), leastRequestMemory)
}

// secure reads the tokens and the certificate, and then binds the address.
func (s *serving) secure() (err error) {
	if s.http.maxQueries < 1 || s.http.maxSamples < 1 {
		return fault.Invalidf("--max-queries and --max-samples must be 1 or more")
	}
	if path := s.settings.tokens; path != "" {
		s.tokens, err = auth.Follow(path, s.logger())
		if err != nil {
			return err
		}
	}
	if s.http.certificate != "" {
		s.certificate, err = auth.Reload(s.logger(), func() (tls.Certificate, error) {
			return tls.LoadX509KeyPair(s.http.certificate, s.http.key)
		}, s.http.certificate, s.http.key)
		if err != nil {
			return fault.Invalidf("--tls-cert and --tls-key: %w", err)
		}
	}
	s.listener, err = s.bind("--listen", s.http.listen)
	return err
}

// bind is for an address whose callers show tokens, if there are any.
func (s *serving) bind(flag, address string) (net.Listener, error) {
	listener, err := server.Listen(flag, address, s.tokens != nil)
	if err == nil && s.certificate == nil && !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		s.logger().Warn("tokens will cross the network in the clear; pass --tls-cert and --tls-key, unless a proxy in front has TLS", "flag", flag)
	}
	return listener, err
}

func (s *serving) url() string {
	if s.certificate != nil {
		return "https://" + s.listener.Addr().String()
	}
	return "http://" + s.listener.Addr().String()
}

// listen takes requests until ctx ends or a listener fails. Most wait for openServer.
func (s *serving) listen(ctx context.Context, saved server.SavedGate) {
	s.front = server.NewFront(server.Config{Logger: s.logger(), Certificate: s.certificate, Memory: s.http.budgetMemory()}, saved)
	s.listeners, ctx = errgroup.WithContext(ctx)
	s.listeners.Go(func() error { return s.front.Serve(ctx, s.listener) })
	if s.gateListener != nil {
		s.listeners.Go(func() error { return s.front.ServeGate(ctx, s.gateListener) })
	}
	if s.respListener != nil {
		s.listenForRESP(ctx)
	}
}

// openServer completes a config that has the stores, and starts to answer with it.
func (s *serving) openServer(ctx context.Context, evaluator *rules.Manager, config server.Config) {
	config.Logger, config.Tokens, config.OwnsProcess = s.logger(), s.tokens, true
	config.Metrics = prometheus.NewRegistry()
	config.Metrics.MustRegister(config.Watcher.Collector(reach.Reach{reach.Everything}), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	config.Metrics.MustRegister(evaluator.Collectors()...)
	if s.respServer != nil {
		config.Metrics.MustRegister(s.respServer.Collectors()...)
	}
	config.Queries = api.NewSlots("queries", s.http.maxQueries, config.Metrics)
	writes := ingest.Config{DB: s.seriesDB.Load, Logger: config.Logger, Registerer: config.Metrics, Limits: s.http.writes}
	config.Protocols = []api.Protocol{promwrite.New(writes), influx.New(writes), promapi.New(promapi.Config{
		DB: s.seriesDB.Load, Logger: config.Logger, Registerer: config.Metrics, Now: s.now, Rules: evaluator,
		Slots: config.Queries, MaxSamples: s.http.maxSamples, Timeout: s.http.queryTimeout,
	})}
	s.front.Open(ctx, config)
}
