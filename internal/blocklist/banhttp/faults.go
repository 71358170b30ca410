package banhttp

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// Cause is why a request could not be judged by a list.
type Cause int

const (
	// NoList and NoMirror are about a list's name.
	NoList Cause = iota
	NoMirror
	// NoVisitor and Untrusted are about a peer's address.
	NoVisitor
	Untrusted
	causes
)

// Advice says what has happened and what to do, and names neither list nor peer.
func (c Cause) Advice() string {
	return [...]string{
		NoList:    "there is no such list; create it, or correct its name in the gateway",
		NoMirror:  "the fallback answers, since this host has no copy of the list that it can trust; bring Redis back",
		NoVisitor: "the request comes from a trusted proxy, and names no visitor; send the visitor's address as X-Forwarded-For",
		Untrusted: "the request comes from a peer that is not a trusted proxy, so its word about the visitor cannot be taken; " +
			"name the gateway in --trusted-proxy (TrustedProxies)",
	}[c]
}

// Fault is the requests that have had one cause.
type Fault struct {
	Cause Cause
	// About is the list or the peer. It is empty for those of which there were too many.
	About string

	last, logged time.Time
}

const (
	// Whoever reaches the gate chooses the names, so few are told apart.
	mostFaults = 8
	logEvery   = time.Minute
)

// Faults logs them and keeps the latest, both within bounds. A nil one does neither.
type Faults struct {
	logger *slog.Logger
	mu     sync.Mutex
	latest [causes]map[string]*Fault
}

// NewFaults returns one that has seen none.
func NewFaults(logger *slog.Logger) *Faults {
	f := &Faults{logger: logger}
	for cause := range f.latest {
		f.latest[cause] = map[string]*Fault{}
	}
	return f
}

// Note records a request.
func (f *Faults) Note(cause Cause, about string) {
	// No list has a longer name.
	const longest = 65
	about = about[:min(len(about), longest)]
	if f == nil || !f.record(cause, about, time.Now()) {
		return
	}
	noun := "list"
	if cause >= NoVisitor {
		noun = "peer"
	}
	f.logger.Error("a visitor cannot be checked: "+cause.Advice(), noun, about)
}

func (f *Faults) record(cause Cause, about string, now time.Time) (worthLogging bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	latest := f.latest[cause]
	if latest[about] == nil && len(latest) >= mostFaults {
		maps.DeleteFunc(latest, func(_ string, old *Fault) bool { return now.Sub(old.last) > logEvery })
		if len(latest) >= mostFaults {
			about = ""
		}
	}
	fault := latest[about]
	if fault == nil {
		fault = &Fault{Cause: cause, About: strings.Clone(about)}
		latest[fault.About] = fault
	}
	fault.last = now
	if now.Sub(fault.logged) < logEvery {
		return false
	}
	fault.logged = now
	return true
}

// Within returns, in order, those that have happened in the last while.
func (f *Faults) Within(while time.Duration) (faults []Fault) {
	if f == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, latest := range f.latest {
		for _, fault := range latest {
			if time.Since(fault.last) < while {
				faults = append(faults, *fault)
			}
		}
	}
	slices.SortFunc(faults, func(a, b Fault) int { return cmp.Or(cmp.Compare(a.Cause, b.Cause), cmp.Compare(a.About, b.About)) })
	return faults
}
