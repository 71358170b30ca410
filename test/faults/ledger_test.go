package faults

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

// contents is what one read gives: a value for each key. A missing key has the value "".
type contents map[string]string

// ledger is every write that was sent to a part of a store that one read covers, and
// what came of it. Each key has one writer, who waits for one write before the next.
type ledger struct {
	name string

	mu   sync.Mutex
	keys map[string][]*version
}

// version is what one write did to one key.
type version struct {
	value string
	// acked is zero while the outcome is unknown.
	sent, acked time.Time
	// refused is set if the writer was told that it is not stored.
	refused bool
}

func newLedger(name string) *ledger { return &ledger{name: name, keys: map[string][]*version{}} }

// write is the versions that one request makes.
type write struct {
	ledger   *ledger
	versions map[string]*version
}

func (l *ledger) send(changes contents) write {
	l.mu.Lock()
	defer l.mu.Unlock()
	w, now := write{l, map[string]*version{}}, time.Now()
	for key, value := range changes {
		w.versions[key] = &version{value: value, sent: now}
		l.keys[key] = append(l.keys[key], w.versions[key])
	}
	return w
}

// erasure returns the changes that remove every key.
func (l *ledger) erasure() contents {
	l.mu.Lock()
	defer l.mu.Unlock()
	changes := contents{}
	for key := range l.keys {
		changes[key] = ""
	}
	return changes
}

type outcome int

const (
	stored outcome = iota
	notStored
	unknown
)

// record notes what the writer was told of each key.
func (w write) record(outcomeOf func(key string) outcome) {
	w.ledger.mu.Lock()
	defer w.ledger.mu.Unlock()
	now := time.Now()
	for key, v := range w.versions {
		switch outcomeOf(key) {
		case stored:
			v.acked = now
		case notStored:
			v.refused = true
		}
	}
}

func (w write) acknowledge() { w.record(func(string) outcome { return stored }) }

// anomaly is a key that a read gave wrongly.
type anomaly struct {
	key, got, want string
	// lostSince is when the oldest write that the read lacks was acknowledged. It is zero
	// if nobody wrote what was read: it is doubled, or another key's, or was refused.
	lostSince time.Time
	// sent is when that write was sent.
	sent time.Time
}

func (a anomaly) String() string {
	if a.lostSince.IsZero() {
		return fmt.Sprintf("%s is %q, which no write stored; want %q", a.key, a.got, a.want)
	}
	return fmt.Sprintf("%s is %q, and lacks a write acknowledged at %s; want %q", a.key, a.got, a.lostSince.Format("15:04:05.000"), a.want)
}

// check judges a read. It must have every write acknowledged before it began, and may
// have any other that was sent before it ended and not refused.
func (l *ledger) check(read contents, began, ended time.Time) (anomalies []anomaly) {
	l.mu.Lock()
	defer l.mu.Unlock()
	keys := slices.AppendSeq(slices.Collect(maps.Keys(l.keys)), maps.Keys(read))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		if a, wrong := judge(l.keys[key], read[key], began, ended); wrong {
			a.key = key
			anomalies = append(anomalies, a)
		}
	}
	return anomalies
}

func judge(history []*version, got string, began, ended time.Time) (a anomaly, wrong bool) {
	a.got = got
	var lacks *version
	for _, v := range slices.Backward(history) {
		switch {
		case v.refused || v.sent.After(ended):
		case v.value == got:
			return a.lacking(lacks)
		case !v.acked.IsZero() && v.acked.Before(began):
			if lacks == nil {
				a.want = v.value
			}
			lacks = v
		}
	}
	if got == "" {
		return a.lacking(lacks)
	}
	return a, true
}

func (a anomaly) lacking(v *version) (_ anomaly, wrong bool) {
	if v != nil {
		a.lostSince, a.sent = v.acked, v.sent
	}
	return a, v != nil
}
