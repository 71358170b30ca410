package watch

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/connect/objects"
)

// Redis may lose the watch's state along with the stores, or be down when a server stops.
// What must outlast that and a restart is also saved on the server's disk.

const (
	savedFormat = 1
	knownFile   = "known.json"
)

// known is the part of the shared state by which a loss is noticed and an alert ended.
type known struct {
	Format int `json:"format"`
	// Identities is by scope, such as "store sensors".
	Identities map[string]string `json:"identities"`
	Alerts     []Alert           `json:"alerts"`
}

// unreported is a server's own alerts while Redis has not taken their events.
type unreported struct {
	Format int           `json:"format"`
	Self   string        `json:"self"`
	Stored int64         `json:"stored"`
	Open   []Alert       `json:"open"`
	Events []savedNotice `json:"events"`
}

type savedNotice struct {
	Event
	Posted bool `json:"posted"`
}

func (w *Watcher) unreportedFile() string { return "server-" + url.QueryEscape(w.Server) + ".json" }

// resume takes up what an earlier run saved. A server that stopped during an outage goes
// on as the same server, so that the alerts which it posted get their ends.
func (w *Watcher) resume(ctx context.Context) {
	var k known
	if w.loadFile(ctx, knownFile, &k, &k.Format) {
		w.recalled = &k
	}
	var u unreported
	if !w.loadFile(ctx, w.unreportedFile(), &u, &u.Format) {
		return
	}
	o := &w.own
	w.ledger.self, o.stored, o.open = u.Self, u.Stored, u.Open
	for _, n := range u.Events {
		o.unstored = append(o.unstored, notice{n.Event, n.Posted})
	}
	if i := slices.IndexFunc(u.Open, func(a Alert) bool { return a.Kind == RedisDown }); i >= 0 {
		o.downSince = u.Open[i].Since
	}
}

// loadFile reports whether it has read a file of the present format into contents.
func (w *Watcher) loadFile(ctx context.Context, name string, contents any, format *int) bool {
	data, err := os.ReadFile(filepath.Join(w.Folder, name))
	if errors.Is(err, fs.ErrNotExist) {
		return false
	}
	if err == nil {
		w.saved[name] = data
		err = json.Unmarshal(data, contents)
	}
	if err == nil && *format != savedFormat {
		err = fmt.Errorf("its format is %d, which this version does not know", *format)
	}
	w.note(ctx, "read its file "+name, err)
	return err == nil
}

// recall adds to the state what this server knew before it started, and reports whether
// any of that was missing. The round then finds out which of it ended on purpose.
func (r *round) recall() (missing bool) {
	if r.recalled == nil {
		return false
	}
	if r.state.Round == 0 {
		r.Alerts, missing = r.recalled.Alerts, true
	}
	for name, identity := range r.recalled.Identities {
		s := r.Scopes[name]
		if s == nil {
			s = &scope{}
			r.Scopes[name] = s
		}
		if s.Identity != identity && !s.Lost {
			s.Identity, missing = identity, true
		}
	}
	return missing
}

// save writes the files that have changed.
func (w *Watcher) save(ctx context.Context) error {
	files := map[string][]byte{w.unreportedFile(): nil}
	if o := &w.own; len(o.unstored) > 0 {
		u := unreported{Format: savedFormat, Self: w.ledger.self, Stored: o.stored, Open: o.alerts()}
		for _, n := range o.unstored {
			u.Events = append(u.Events, savedNotice{n.Event, n.posted})
		}
		files[w.unreportedFile()], _ = json.Marshal(u) // It has only strings, numbers and times.
	}
	// Until what was recalled is in the shared state, the file knows more.
	if v := w.shared.Load(); v.round > 0 && w.recalled == nil {
		s, _ := parseState(v.state) // Only what parses is kept.
		files[knownFile], _ = json.Marshal(s.known())
	}
	for name, data := range files {
		if bytes.Equal(data, w.saved[name]) {
			continue
		}
		if err := w.replaceFile(ctx, name, data); err != nil {
			return err
		}
		w.saved[name] = data
	}
	return nil
}

// replaceFile is atomic and durable. It removes the file if data is nil.
func (w *Watcher) replaceFile(ctx context.Context, name string, data []byte) error {
	folder, err := objects.Open(w.Folder)
	switch {
	case err != nil:
		return err
	case data == nil:
		return folder.Delete(ctx, name)
	}
	return folder.Put(ctx, name, data)
}

func (s state) known() known {
	k := known{Format: savedFormat, Identities: map[string]string{}}
	for name, scope := range s.Scopes {
		if scope.Identity != "" {
			k.Identities[name] = scope.Identity
		}
	}
	for _, a := range s.Alerts {
		// A summary changes at most rounds, and would have the file written as often.
		a.Summary = "it was open since " + a.Since.Format(time.RFC3339) + ", before Redis lost the watcher's state"
		k.Alerts = append(k.Alerts, a)
	}
	return k
}
