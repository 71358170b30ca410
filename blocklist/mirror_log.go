package blocklist

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redoubt/redoubt/internal/base/wait"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// denialLog passes denials to a goroutine, which looks up their sources and writes the lines.
// So neither Redis nor a slow log delays an answer.
type denialLog struct {
	// admitted and leftOut count the denials of the present second.
	admitted, leftOut atomic.Int64

	mu     sync.Mutex
	queue  []loggedDenial
	queued chan struct{}
}

// loggedDenial has no entry for a denial by the fallback.
type loggedDenial struct {
	value, entry ban.Key
	source       string
}

func (m *Mirror) logDenial(v *Visitor, d *denial, rate int) {
	log := &m.denials
	if log.admitted.Add(1) > int64(rate) {
		log.leftOut.Add(1)
		return
	}
	var line loggedDenial
	if key := d.of.keyIn(v); key != "" {
		line = loggedDenial{key, cmp.Or(d.within, key), d.source.Name()}
	} else if keys := v.keys(); len(keys) > 0 {
		line.value = keys[0]
	}
	log.mu.Lock()
	defer log.mu.Unlock()
	defer wake(log.queued)
	const mostQueued = 10_000
	if len(log.queue) == mostQueued || line.value == "" {
		log.leftOut.Add(1)
		return
	}
	log.queue = append(log.queue, line)
}

// writeDenials sleeps until there is one, and then keeps the seconds for as long as more come.
func (m *Mirror) writeDenials(ctx context.Context) {
	log := &m.denials
	var secondEnded <-chan time.Time
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-log.queued:
			m.writeQueued(ctx)
		case <-secondEnded:
			secondEnded = nil
			m.writeLeftOut()
			if log.admitted.Swap(0) == 0 {
				continue
			}
		}
		if secondEnded == nil {
			secondEnded = time.After(wait.UntilBeat(time.Second))
		}
	}
	m.writeQueued(ctx)
	m.writeLeftOut()
}

func (m *Mirror) writeLeftOut() {
	if leftOut := m.denials.leftOut.Swap(0); leftOut > 0 {
		m.list.db.peer.Logger.Info("more visitors were denied than the log's rate allows", "list", m.list.name, "left_out", leftOut)
	}
}

func (m *Mirror) writeQueued(ctx context.Context) {
	m.denials.mu.Lock()
	lines := m.denials.queue
	m.denials.queue = nil
	m.denials.mu.Unlock()

	var unsourced []ban.Key
	for _, line := range lines {
		if line.entry != "" && line.source == "" {
			unsourced = append(unsourced, line.entry)
		}
	}
	sources, _ := m.sourcesOf(context.WithoutCancel(ctx), unsourced) // A line is worth having without its source.
	for _, line := range lines {
		details := []any{"list", m.list.name, "kind", string(line.value.Kind()), "value", line.value.Value()}
		if line.entry == "" {
			m.list.db.peer.Logger.Info("a visitor was denied by the fallback", details...)
			continue
		}
		if line.source == "" {
			line.source, sources = sources[0], sources[1:]
		}
		m.list.db.peer.Logger.Info("a visitor was denied", append(details, "entry", line.entry.Value(), "source", line.source)...)
	}
}
