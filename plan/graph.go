package plan

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/base/peer"
)

// GraphWorkload describes a follow graph. Users and Follows are required.
type GraphWorkload struct {
	// Name is the graph's. The default is "follows".
	Name  string
	Users int64
	// Follows is how many accounts a user follows on average.
	Follows float64
	// Active is the share of users whose lists are read in a day. The default is 0.2.
	Active float64
	// IDs defaults to [WideIDs]. A sample file takes its place.
	IDs IDs
	// Durable is set if no follow may be lost, even with all of Redis.
	Durable bool
}

// IDs is the form of users' ids.
type IDs string

const (
	// SerialIDs count from 1.
	SerialIDs IDs = "serial"
	// WideIDs are random or time-based numbers of up to 64 bits.
	WideIDs IDs = "64-bit"
	// UUIDs are in lower case.
	UUIDs IDs = "uuid"
)

// Graph forecasts a workload under both authorities, which name the candidates.
func Graph(w GraphWorkload, h Hosting) (Forecast, error) {
	p, err := newGraphPlan(w, h)
	if err != nil {
		return Forecast{}, err
	}
	return p.forecast(), nil
}

// graphPlan is a checked workload, and what is known of its ids and times.
type graphPlan struct {
	GraphWorkload
	findings
	hosting Hosting
	ids     idProfile
	// span is the time over which the follows were made.
	span time.Duration
}

const mostFollowing, mostGraphShards = 100_000, 128

func newGraphPlan(w GraphWorkload, h Hosting) (*graphPlan, error) {
	w.Name, w.Active, w.IDs = cmp.Or(w.Name, "follows"), cmp.Or(w.Active, 0.2), cmp.Or(w.IDs, WideIDs)
	h, err := h.resolve()
	if err = cmp.Or(w.check(), peer.CheckName("graph", w.Name), err); err != nil {
		return nil, err
	}
	p := &graphPlan{GraphWorkload: w, hosting: h, span: usualSpan}
	const enoughToProfile = 1000
	for _, user := range p.generateUsers(int(min(w.Users, enoughToProfile))) {
		p.ids.add(user)
	}
	return p, nil
}

func (w GraphWorkload) check() error {
	switch {
	case w.Users == 0:
		return refuse("users", "the number of users is missing; give one, such as 1M")
	case w.Follows == 0:
		return refuse("follows", "the number of accounts that a user follows is missing; give one, such as 200")
	case w.Users < 2 || w.Users > 1e12:
		return refuse("users", "a graph cannot have %d users; give 2 to a trillion", w.Users)
	case !within(w.Follows, 1, min(mostFollowing, float64(w.Users-1))):
		return refuse("follows", "users cannot follow %g accounts each; give 1 to 100,000, and fewer than there are users", w.Follows)
	case !within(w.Active, 0, 1):
		return refuse("active", "the active share cannot be %g; give one up to 1", w.Active)
	case !slices.Contains([]IDs{SerialIDs, WideIDs, UUIDs}, w.IDs):
		return refuse("ids", "%.40q is not a form of id; use serial, 64-bit or uuid", w.IDs)
	}
	return nil
}

func (p *graphPlan) forecast() Forecast {
	f := Forecast{Items: math.Round(float64(p.Users) * p.Follows), Unit: "follow", Hosting: p.hosting, Notes: p.notes}
	ids := string(p.IDs) + " ids"
	if p.fromFile != "" {
		ids = "ids like those of " + p.fromFile
	}
	f.Workload = fmt.Sprintf("%s users × %s = %s, with %s; %s of users are active", amount.Count(float64(p.Users)), amount.Count(p.Follows),
		amount.About(f.Items, "follow"), ids, amount.Share(p.Active))
	// A copy is a head like any other, so one weighing serves both.
	for _, authority := range []graph.Authority{graph.Redis, graph.SQL} {
		c := p.work(authority).candidate(string(authority), p.hosting, p.measured[string(graph.Redis)])
		if c.Primaries > mostGraphShards {
			c.Unfit = "needs over 128 primaries"
		} else if p.Durable && authority == graph.Redis {
			c.Unfit = "only as durable as Redis"
		}
		f.Candidates = append(f.Candidates, c)
	}
	bare := ruleOfThumb("ids alone, one direction", f.Items, "follows", 8)
	f.RulesOfThumb = []RuleOfThumb{bare, {Name: "the same in Redis, no replica", Working: amount.Bytes(bare.Bytes) + " × 1.2", Bytes: math.Round(bare.Bytes * 1.2)}}
	f.Notes = append(f.Notes, "The rule of thumb cannot list followers. Our figures hold both directions, each follow's time and the counts.",
		fmt.Sprintf("Under sql the database holds %s rows, whose cost is not counted. Redis holds more than is shown if active users follow more than the rest.", amount.Count(f.Items)))
	f.Recommendation = p.recommend(f.Candidates[0], f.Candidates[1])
	return f
}

func (p *graphPlan) recommend(whole, hot Candidate) Recommendation {
	best, r := hot, Recommendation{Summary: "SQL as the authority, with active users in Redis"}
	sizes := fmt.Sprintf("Redis then holds %s on %s, and not %s on %s.", amount.Bytes(hot.DataBytes), amount.About(float64(hot.Nodes), "node"),
		amount.Bytes(whole.DataBytes), amount.Count(float64(whole.Nodes)))
	switch {
	case hot.Unfit != "" && whole.Unfit != "":
		return Recommendation{Summary: "larger nodes, or several graphs", Reason: fmt.Sprintf("Even the active users need %s primaries of this size, and a graph spreads over at most %d.",
			amount.Count(float64(hot.Primaries)), mostGraphShards)}
	case p.Durable:
		r.Reason = "No follow may be lost, so each is committed to SQL first. " + sizes
	case whole.Primaries == 1:
		best, r.Summary = whole, "Redis as the authority"
		r.Reason = fmt.Sprintf("All %s fit on one node, and there is no database to run. Keep the append-only file on, and a replica.", amount.Bytes(whole.DataBytes))
	case whole.Unfit == "" && (hot.Unfit != "" || hot.MonthlyCost > whole.MonthlyCost/2):
		best, r.Summary = whole, "Redis as the authority, in a Cluster"
		r.Reason = fmt.Sprintf("With %s of users active, a database would not halve the bill for Redis, and would have its own.", amount.Share(p.Active))
	default:
		r.Reason = fmt.Sprintf("The whole graph outgrows a node, and only %s of users are active. ", amount.Share(p.Active)) + sizes
	}
	r.Candidate = best.Name
	r.Command = fmt.Sprintf("redoubt graph create %s --authority %s", p.Name, best.Name) + shardsFlag(best.Primaries, mostGraphShards)
	// Some users follow many times the average.
	if p.Follows > mostFollowing/10 {
		r.Command += fmt.Sprintf(" --max-following %d", mostFollowing)
	}
	return r
}
