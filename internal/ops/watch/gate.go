package watch

import (
	"errors"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/blocklist/banhttp"
)

// An alert about one list names it in its subject, and names no other, so that a
// token that reaches only some lists can be shown it.
func (w *Watcher) listSubject(name string) string { return "list " + name + ", server " + w.Server }

func (w *Watcher) lookAtMirrors(found *findings, mirrors map[string]blocklist.MirrorStatus, now time.Time) {
	before := w.own.unloadedSince
	w.own.unloadedSince = map[string]time.Time{}
	for name, m := range mirrors {
		subject := w.listSubject(name)
		if !m.Loaded && m.Err != nil && !errors.Is(m.Err, blocklist.ErrNotFound) {
			since, known := before[name]
			if !known {
				since = now
			}
			w.own.unloadedSince[name], m.Age = since, now.Sub(since)
		}
		// Damage does not pass by itself, so it is not waited out.
		damaged := m.Loaded && !m.FollowingSQL && errors.Is(m.Err, blocklist.ErrDamaged)
		if m.Age > longestStaleness || m.Loaded && m.FallingBack || damaged {
			cause := ""
			if m.Err != nil {
				cause = " (" + m.Err.Error() + ")"
			}
			found.raise(StaleMirror, subject, "its gate may miss bans: its copy has not been current for %s%s", roughly(m.Age), cause)
		}
		if time.Since(m.FellBack) < w.quiet() {
			found.raise(GateFallback, subject, "%s", banhttp.NoMirror.Advice())
		}
		if m.DiskErr != nil {
			found.raise(MirrorDisk, subject, "its gate cannot rely on its copy on disk if it starts while Redis is down: %v", m.DiskErr)
		}
	}
}

var faultKinds = map[banhttp.Cause]Kind{banhttp.NoList: UnknownList, banhttp.NoMirror: GateFallback, banhttp.NoVisitor: GateProxy, banhttp.Untrusted: GateProxy}

func (w *Watcher) lookAtGate(found *findings) {
	for _, fault := range w.GateFaults.Within(w.quiet()) {
		switch kind, advice := faultKinds[fault.Cause], fault.Cause.Advice(); {
		case kind == GateProxy && fault.About != "":
			found.raise(kind, "proxy "+fault.About+", server "+w.Server, "its gate cannot tell who the visitor is: %s", advice)
		case kind != GateProxy && peer.CheckName("list", fault.About) == nil:
			found.raise(kind, w.listSubject(fault.About), "its gate is being asked about it, but %s", advice)
		default:
			found.raise(kind, "server "+w.Server, "its gate has had requests that are too many or too odd to name, and its log has a sample: %s", advice)
		}
	}
}
