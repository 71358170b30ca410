package rules

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/redoubt/redoubt/internal/connect/objects"
)

// Groups returns a store's groups as they were last evaluated, by any server, in order of file
// and name. One that has never been evaluated has a zero EvaluatedAt.
// They must not be changed.
func (m *Manager) Groups(ctx context.Context, store string) ([]*Group, error) {
	if err := m.Refresh(ctx); err != nil {
		return nil, err
	}
	all := m.current()
	maps.DeleteFunc(all, func(_ groupID, g *Group) bool { return g.Store != store })
	return inOrder(all), nil
}

// current returns the groups that this server knows of or has in its files, but for the removed.
func (m *Manager) current() map[groupID]*Group {
	all := m.snapshot()
	for id, g := range m.config.Files.inForce() {
		if all[id] == nil || all[id].removed() {
			all[id] = g
		}
	}
	maps.DeleteFunc(all, func(_ groupID, g *Group) bool { return g.removed() })
	return all
}

func inOrder(groups map[groupID]*Group) []*Group {
	return slices.SortedFunc(maps.Values(groups), func(a, b *Group) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Store, b.Store))
	})
}

// Refresh reads the evaluations that other servers have stored.
func (m *Manager) Refresh(ctx context.Context) error {
	heads, err := m.ledger.heads(ctx)
	if err != nil {
		return err
	}
	for id, h := range heads {
		if err := m.refreshGroup(ctx, id, h); err != nil {
			return err
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.known, func(id groupID, g *Group) bool { return g.forgotten(heads[id]) })
	return nil
}

// forgotten reports whether g is a removed group whose head, h, some server has since deleted.
func (g *Group) forgotten(h head) bool { return g.removed() && !g.hasAlerts() && h.stored == "" }

func (m *Manager) refreshGroup(ctx context.Context, id groupID, h head) error {
	for h.State.Count > 0 {
		at := time.UnixMilli(h.At)
		if known := m.lastKnown(id); known != nil && known.EvaluatedAt.Equal(at) || m.supersedes(known, at) {
			return nil
		}
		g, err := m.ledger.load(ctx, id, h, nil)
		if err == nil {
			m.learn(g)
		}
		if !errors.Is(err, errPageGone) {
			return err
		}
		read := h.State
		if h, err = m.ledger.head(ctx, id); err != nil {
			return err
		}
		if h.State == read {
			return nil // The page is lost, which the next evaluation reports and repairs.
		}
	}
	return nil
}

// supersedes reports whether g is later than the evaluation at a time. One from the future
// is not, since the clock has then been set back.
func (m *Manager) supersedes(g *Group, at time.Time) bool {
	return g != nil && g.EvaluatedAt.After(at) && g.EvaluatedAt.Sub(m.now()) <= time.Minute
}

func (m *Manager) learn(g *Group) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if id := g.id(); !m.supersedes(m.known[id], g.EvaluatedAt) {
		m.known[id] = g
	}
}

func (m *Manager) forget(ctx context.Context, id groupID, h head) error {
	if err := m.ledger.remove(ctx, id, &h); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.known, id)
	return nil
}

func (m *Manager) lastKnown(id groupID) *Group {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.known[id]
}

func (m *Manager) snapshot() map[groupID]*Group {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.known)
}

// A server that restarts while Redis is down must go on sending the firing alerts, or
// Alertmanager would take them for resolved. So it keeps them beside the watcher's files.
const savedFile = "rules.json"

type savedAlerts struct {
	Format int      `json:"format"`
	Groups []*Group `json:"groups"`
}

func (m *Manager) readSaved() error {
	if m.config.Watcher.Folder == "" {
		return nil
	}
	path := filepath.Join(m.config.Watcher.Folder, savedFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	m.saved = xxhash.Sum64(text) // No fingerprint is like it, so the file is written anew or removed.
	var saved savedAlerts
	if json.Unmarshal(text, &saved) != nil || saved.Format != format {
		return fmt.Errorf("this version cannot read %s", path)
	}
	for _, g := range saved.Groups {
		// An older group may have been removed since, with no trace left of that.
		if g != nil && g.Interval > 0 && m.now().Sub(g.EvaluatedAt) < tombstoneTerm {
			m.learn(g)
		}
	}
	return nil
}

// save writes the groups that have firing alerts: when one starts or ends, and once an hour.
func (m *Manager) save(ctx context.Context) error {
	if m.config.Watcher.Folder == "" {
		return nil
	}
	saved, fingerprint := savedAlerts{Format: format}, uint64(0)
	for _, g := range m.snapshot() {
		before := fingerprint
		for a := range g.firing() {
			fingerprint += a.Labels.Hash() ^ uint64(a.FiredAt.UnixMilli())
		}
		if fingerprint != before {
			fingerprint += uint64(g.EvaluatedAt.Truncate(time.Hour).Unix())
			saved.Groups = append(saved.Groups, g)
		}
	}
	if fingerprint == m.saved {
		return nil
	}
	folder, err := objects.Open(m.config.Watcher.Folder)
	if err != nil {
		return err
	}
	if len(saved.Groups) == 0 {
		err = folder.Delete(ctx, savedFile)
	} else {
		text, _ := json.Marshal(saved) // It has only strings, integers and times.
		err = folder.Put(ctx, savedFile, text)
	}
	if err == nil {
		m.saved = fingerprint
	}
	return err
}
