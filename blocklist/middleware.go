package blocklist

import (
	"context"
	"net/http"
	"net/netip"

	"github.com/redoubt/redoubt/internal/front/gate"
)

// MiddlewareOptions say whose word about a request's visitor counts.
type MiddlewareOptions struct {
	// TrustedProxies may speak for a visitor: X-Forwarded-For is read from the
	// right, past these only. The default is loopback.
	TrustedProxies []netip.Prefix
	// UserHeader and DeviceHeader name the headers in which a trusted proxy gives
	// those ids. By default neither is checked.
	UserHeader, DeviceHeader string
	// NoProxy is for a server that visitors reach directly. Each peer with an
	// address is then the visitor, loopback too.
	NoProxy bool
}

// Middleware answers 403 to blocked visitors, and passes the others on. Rather than let
// everyone in, it answers 400 to a trusted proxy that names no visitor, and 503 while
// the list is [Mirror.Missing]. It logs both.
func Middleware(m *Mirror, options MiddlewareOptions) func(http.Handler) http.Handler {
	check := func(ctx context.Context, v gate.Visitor) bool { return m.Blocked(ctx, Visitor(v)) }
	lists := func(context.Context, string) gate.Check {
		if m.Missing() {
			return nil
		}
		return check
	}
	return gate.Middleware(lists, m.list.name, gate.Options{
		TrustedProxies: options.TrustedProxies, UserHeader: options.UserHeader, DeviceHeader: options.DeviceHeader,
		NoProxy: options.NoProxy, Faults: m.faults,
	})
}
