package cli

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/spf13/pflag"
	"golang.org/x/net/http/httpguts"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/blocklist/banhttp"
	"github.com/redoubt/redoubt/internal/connect/redisurl"
	"github.com/redoubt/redoubt/internal/front/api/blocklistapi"
	"github.com/redoubt/redoubt/internal/front/gate"
	"github.com/redoubt/redoubt/internal/front/server"
)

// gateFlags are serve's flags for blocklists.
type gateFlags struct {
	listen      string
	visitors    banhttp.Options
	mirrors     blocklist.MirrorOptions
	verifyEvery time.Duration
}

func (g *gateFlags) add(flags *pflag.FlagSet) {
	header := func(name *string) func(string) error {
		return func(text string) error {
			*name = text
			if !httpguts.ValidHeaderFieldName(text) {
				return errors.New("give only a header's name, such as X-User-Id")
			}
			return nil
		}
	}
	flags.StringVar(&g.listen, "gate-listen", "", "also serve the gate and /healthz, and nothing else, on this `address`, which may be any")
	flags.Func("gate-user-header", "`name` of the header in which a trusted proxy gives the user's id", header(&g.visitors.UserHeader))
	flags.Func("gate-device-header", "`name` of the header in which a trusted proxy gives the device's id", header(&g.visitors.DeviceHeader))
	flags.StringVar((*string)(&g.mirrors.Fallback), "gate-fallback", "deny", "the gate's `answer` for a list that this host has never seen, or a mirror that is too old: allow, deny or sql")
	flags.Func("gate-max-age", "how long a mirror is trusted once Redis stops confirming it, as a `duration` (default: for ever)", setPeriod(&g.mirrors.MaxAge))
	flags.IntVar(&g.mirrors.LogDenials, "gate-log-denials", 0, "log the gate's denials, up to this `number` a second for each list (default: none)")
	flags.Func("verify-every", "`duration` between verifications of each list (default 5m)", setPeriod(&g.verifyEvery))
}

func setPeriod(d *time.Duration) func(string) error {
	return func(text string) (err error) {
		*d, err = timetext.ParseDuration(text)
		if err == nil && *d <= 0 {
			return errors.New("give a duration above zero")
		}
		return err
	}
}

// openServedSQL opens the database before any list needs it, since one may come
// to. Where the default file cannot be had, lists in Redis alone must still work.
func (a *app) openServedSQL(ctx context.Context) (*sql.DB, error) {
	db, err := a.openSQL(true)
	if err != nil || a.settings.sql != "" {
		return db, err
	}
	if err := db.PingContext(ctx); err != nil {
		a.logger().Warn("serving without SQL; lists and graphs with that authority need --sql, or a --data that can be written", "error", err)
		return nil, db.Close()
	}
	return db, nil
}

// startDuringOutage returns the context in which to open the stores. While Redis is down
// it soon ends, since gateways fail until the gate answers.
func startDuringOutage(ctx context.Context, outage error, patience time.Duration) (context.Context, context.CancelFunc) {
	if outage == nil {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, patience)
}

// mirrorsFolder is where the lists of this Redis are kept. Another may share --data.
func (a *app) mirrorsFolder() (string, error) {
	if a.settings.redis == "" {
		return filepath.Join(a.settings.data, "mirrors", "private"), nil
	}
	deployment, err := redisurl.Deployment(a.settings.redis)
	return filepath.Join(a.settings.data, "mirrors", fmt.Sprintf("%016x", xxhash.Sum64String(deployment))), err
}

// savedGate answers until openGate has returned, which takes seconds if Redis hangs.
func (a *app) savedGate(flags gateFlags) server.SavedGate {
	var err error
	if flags.mirrors.Dir, err = a.mirrorsFolder(); err != nil {
		return nil // Opening Redis says what is wrong with its URL.
	}
	checks := blocklist.SavedChecks(flags.mirrors, cmp.Or(a.settings.prefix, defaultPrefix))
	flags.visitors.TrustedProxies, flags.visitors.Faults = a.settings.trustedProxies, banhttp.NewFaults(a.logger())
	handler := gate.Handler(func(_ context.Context, list string) gate.Check { return checks(list) }, flags.visitors)
	return func(list string) http.Handler {
		if checks(list) == nil {
			return nil
		}
		return handler
	}
}

// openGate loads every list, and returns the gate that answers from them.
func (a *app) openGate(ctx context.Context, lists *blocklist.DB, flags gateFlags, outage error) (*blocklistapi.Mirrors, http.Handler, error) {
	ctx, cancel := startDuringOutage(ctx, outage, 500*time.Millisecond)
	defer cancel()
	var err error
	if flags.mirrors.Dir, err = a.mirrorsFolder(); err != nil {
		return nil, nil, err
	}
	mirrors, err := blocklistapi.LoadMirrors(ctx, lists, flags.mirrors)
	if err != nil {
		return nil, nil, fmt.Errorf("the gate: %w", err)
	}
	mirrors.Faults = banhttp.NewFaults(a.logger())
	flags.visitors.TrustedProxies, flags.visitors.Faults = a.settings.trustedProxies, mirrors.Faults
	return mirrors, gate.Handler(mirrors.Check, flags.visitors), nil
}
