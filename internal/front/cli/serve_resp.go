package cli

import (
	"context"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/front/tsapi"
)

// respFlags are serve's flags for the clients of RedisTimeSeries.
type respFlags struct{ listen, store string }

func (r *respFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&r.listen, "resp-listen", "", "also answer the commands of RedisTimeSeries on this `address`; any but a loopback one needs --tokens")
	flags.StringVar(&r.store, "resp-store", tsapi.DefaultStore, "`name` of the store that has the keys of --resp-listen; it is created at its first use")
}

func (s *serving) bindRESP() (err error) {
	if err := peer.CheckName("store", s.resp.store); err != nil {
		return fmt.Errorf("--resp-store: %w", err)
	}
	s.respListener, err = s.bind("--resp-listen", s.resp.listen)
	return err
}

// listenForRESP answers until ctx ends. Until Redis has answered, clients are told to try again.
func (s *serving) listenForRESP(ctx context.Context) {
	s.respServer = tsapi.New(tsapi.Config{
		DB: s.seriesDB.Load, Store: s.resp.store, Tokens: s.tokens, Certificate: s.certificate,
		Budget: s.front.Budget(), MaxQueries: s.http.maxQueries, Logger: s.logger(),
	})
	s.listeners.Go(func() error { return s.respServer.Serve(ctx, s.respListener) })
}

func (s *serving) respURL() string {
	switch {
	case s.respListener == nil:
		return ""
	case s.certificate != nil:
		return "rediss://" + s.respListener.Addr().String()
	}
	return "redis://" + s.respListener.Addr().String()
}
