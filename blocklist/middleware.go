package blocklist

import (
	"cmp"
	"net/http"
	"net/netip"

	"github.com/redoubt/redoubt/internal/blocklist/banhttp"
)

// MiddlewareOptions say whose word about a request's visitor counts, and what is logged.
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
	// LogDenials, if above zero, takes the place of [MirrorOptions.LogDenials].
	LogDenials int
}

// Middleware answers 403 to blocked visitors, counts those as hits, and passes the others on. Rather than let
// everyone in, it answers 400 to a trusted proxy that names no visitor, and 503 while
// the list is [Mirror.Missing]. It logs both.
func Middleware(m *Mirror, options MiddlewareOptions) func(http.Handler) http.Handler {
	reader := banhttp.NewReader(banhttp.Options{
		TrustedProxies: options.TrustedProxies, UserHeader: options.UserHeader, DeviceHeader: options.DeviceHeader, NoProxy: options.NoProxy,
	})
	logRate := cmp.Or(max(options.LogDenials, 0), m.options.LogDenials)
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			v, trusted := reader.Visitor(r)
			// Any visitor may send the header, so it is no reason to refuse one.
			if !trusted && (v.IP.IsPrivate() || v.IP.IsLoopback()) && !options.NoProxy && banhttp.Forwards(r) {
				m.faults.Note(banhttp.Untrusted, banhttp.PeerOf(r))
			}
			visitor, why := Visitor(v), denial{}
			switch {
			case m.Missing():
				m.faults.Note(banhttp.NoList, m.list.name)
				banhttp.Refuse(w, r, http.StatusServiceUnavailable, banhttp.NoList)
			case trusted && !v.IP.IsValid():
				m.faults.Note(banhttp.NoVisitor, banhttp.PeerOf(r))
				banhttp.Refuse(w, r, http.StatusBadRequest, banhttp.NoVisitor)
			case m.check(r.Context(), &visitor, &why):
				m.deny(&visitor, &why, logRate)
				banhttp.Answer(w, r, http.StatusForbidden)
			default:
				next.ServeHTTP(w, r)
			}
		})
	}
}
