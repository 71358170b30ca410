package plan

import (
	"fmt"
	"math"
	"slices"

	"github.com/redoubt/redoubt/internal/base/amount"
)

// Forecast compares the ways of keeping one workload.
type Forecast struct {
	// Workload says in words what was assumed.
	Workload string `json:"workload"`
	// Items counts the workload's Unit: "point", "follow" or "entry".
	Items float64 `json:"items"`
	Unit  string  `json:"unit"`
	// Hosting has its defaults filled in.
	Hosting      Hosting       `json:"hosting"`
	Candidates   []Candidate   `json:"candidates"`
	RulesOfThumb []RuleOfThumb `json:"rules_of_thumb"`
	// Notes are what else to know, such as how a sample was taken.
	Notes          []string       `json:"notes,omitempty"`
	Recommendation Recommendation `json:"recommendation"`
}

// Candidate is one layout, structure or authority.
type Candidate struct {
	Name string `json:"name"`
	// Terms add up to the bill's DataBytes.
	Terms []Term `json:"terms"`
	// SettledBytes leaves out the transient terms. It is what a load adds to Redis's
	// used_memory once all upkeep is done.
	SettledBytes float64 `json:"settled_bytes"`
	Bill
	// Unfit says why it cannot serve the workload, if it cannot.
	Unfit string `json:"unfit,omitempty"`
	// Measurement is nil unless a sample was weighed.
	Measurement *Measurement `json:"measurement,omitempty"`
}

// Term is a line of a candidate's working: Count times BytesEach is Bytes.
type Term struct {
	Name      string  `json:"name"`
	Count     float64 `json:"count"`
	BytesEach float64 `json:"bytes_each"`
	Bytes     float64 `json:"bytes"`
	// Transient marks room for what comes and goes, such as a log's backlog.
	Transient bool `json:"transient,omitempty"`
}

// RuleOfThumb is a common estimate for hand-rolled keys, with no headroom or replica
// unless its name says so. High is above Bytes if the rule gives a range.
type RuleOfThumb struct {
	Name    string  `json:"name"`
	Working string  `json:"working"`
	Bytes   float64 `json:"bytes"`
	High    float64 `json:"high_bytes,omitzero"`
}

// Recommendation is what to do.
type Recommendation struct {
	// Candidate names one of the forecast's. It is empty if the data belongs elsewhere.
	Candidate string `json:"candidate"`
	Summary   string `json:"summary"`
	Reason    string `json:"reason"`
	// Command creates the store, list or graph, and is safe to paste into a shell.
	Command string `json:"command"`
}

// Candidate returns the one of a name, or the zero value if there is none.
func (f Forecast) Candidate(name string) Candidate {
	if i := slices.IndexFunc(f.Candidates, func(c Candidate) bool { return c.Name == name }); i >= 0 {
		return f.Candidates[i]
	}
	return Candidate{}
}

func ruleOfThumb(name string, count float64, noun string, bytesEach float64) RuleOfThumb {
	return RuleOfThumb{Name: name, Working: fmt.Sprintf("%s %s × %g B", amount.Count(count), noun, bytesEach), Bytes: math.Round(count * bytesEach)}
}

// working gathers a candidate's terms.
type working struct {
	terms []Term
	// settled is the sum of the terms that are not transient.
	settled footprint
	cold    float64
}

func (w *working) add(name string, count float64, total footprint) {
	if count > 0 && total.bytes != 0 {
		w.terms = append(w.terms, Term{Name: name, Count: count, BytesEach: total.bytes / count, Bytes: math.Round(total.bytes)})
		w.settled = w.settled.plus(total)
	}
}

func (w *working) addTransient(name string, count, bytesEach float64) {
	count = math.Round(count)
	if count > 0 {
		w.terms = append(w.terms, Term{name, count, bytesEach, math.Round(count * bytesEach), true})
	}
}

// candidate closes the working. m may be nil.
func (w *working) candidate(name string, h Hosting, m *Measurement) Candidate {
	if m != nil && m.Applied {
		// The bytes of values follow from their formats. What differs between servers is the
		// cost of an object, so that is what carries over from a sample of another shape.
		each := min(max((m.Bytes-m.ModelBytes)/m.objects, -m.mostPerObject), m.mostPerObject)
		w.add("objects, as weighed on this server", w.settled.objects, footprint{bytes: max(each*w.settled.objects, -w.settled.bytes/2)})
	}
	c := Candidate{Name: name, Terms: w.terms, Measurement: m}
	var data float64
	for _, t := range w.terms {
		data += t.Bytes
		if !t.Transient {
			c.SettledBytes += t.Bytes
		}
	}
	c.Bill = h.bill(data, w.cold)
	return c
}

// shardsFlag is the flag of a create command that leaves a store room to be rebalanced.
func shardsFlag(primaries, most int64) string {
	const shardsPerPrimary = 8
	if primaries == 1 {
		return ""
	}
	return fmt.Sprintf(" --shards %d", min(primaries, most/shardsPerPrimary)*shardsPerPrimary)
}
