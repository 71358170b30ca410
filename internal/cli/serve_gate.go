package cli

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/net/http/httpguts"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/bansql"
	"github.com/redoubt/redoubt/internal/blockapi"
	"github.com/redoubt/redoubt/internal/gate"
	"github.com/redoubt/redoubt/internal/sqlx"
	"github.com/redoubt/redoubt/internal/timetext"
)

// gateFlags are serve's flags for blocklists.
type gateFlags struct {
	listen      string
	visitors    gate.Options
	mirrors     blocklist.MirrorOptions
	verifyEvery time.Duration
}

func (g *gateFlags) add(flags *pflag.FlagSet) {
	header := func(name *string) func(string) error {
		return func(text string) error {
			if *name = text; !httpguts.ValidHeaderFieldName(text) {
				return errors.New("give only a header's name, such as X-User-Id")
			}
			return nil
		}
	}
	flags.StringVar(&g.listen, "gate-listen", "", "also serve the gate and /healthz, and nothing else, on this `address`, which may be any")
	flags.Func("gate-user-header", "`name` of the header in which a trusted proxy gives the user's id", header(&g.visitors.UserHeader))
	flags.Func("gate-device-header", "`name` of the header in which a trusted proxy gives the device's id", header(&g.visitors.DeviceHeader))
	flags.StringVar((*string)(&g.mirrors.Fallback), "gate-fallback", "allow", "the gate's `answer` with no copy of a list, or one too old: allow, deny or sql")
	flags.Func("gate-max-age", "how long a copy is trusted once Redis stops confirming it, as a `duration` (default: for ever)", setPeriod(&g.mirrors.MaxAge))
	flags.Func("verify-every", "`duration` between verifications of each list (default 5m)", setPeriod(&g.verifyEvery))
}

func setPeriod(d *time.Duration) func(string) error {
	return func(text string) (err error) {
		if *d, err = timetext.ParseDuration(text); err == nil && *d <= 0 {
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

// openGate loads every list, and returns the gate that answers from them.
func (a *app) openGate(ctx context.Context, lists *blocklist.DB, database *sql.DB, flags gateFlags) (*blockapi.Mirrors, http.Handler, error) {
	var sqlNames func(context.Context) ([]string, error)
	if database != nil {
		sqlNames = bansql.Catalog{DB: sqlx.New(database, cmp.Or(a.settings.prefix, defaultPrefix), bansql.Schema, !a.settings.noMigrate)}.Names
	}
	mirrors, err := blockapi.LoadMirrors(ctx, lists, flags.mirrors, sqlNames)
	if err != nil {
		return nil, nil, fmt.Errorf("the gate: %w", err)
	}
	flags.visitors.TrustedProxies = a.settings.trustedProxies
	return mirrors, gate.Handler(mirrors.Check, flags.visitors), nil
}
