package plan

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// BlocklistWorkload describes a list. Entries is required.
type BlocklistWorkload struct {
	// Name is the list's. The default is "bans".
	Name    string
	Entries int64
	// Kind defaults to [IPv4], or to [Users] if there is a HighestID.
	Kind EntryKind
	// HighestID says that users are numbered from 1 up to it, which a bitmap can exploit.
	// Without it their ids are 64-bit numbers, or as dense as in a sample file.
	HighestID int64
	// Expiring is set if bans run out, and Singly if they are made one at a time, each
	// with a time of its own, and not imported.
	Expiring, Singly bool
	// Durable is set if no ban may be lost, even with all of Redis, or if every change
	// must stay in an audit log.
	Durable bool
}

// EntryKind is what a list bans.
type EntryKind string

// The kinds. Devices have UUIDs. A sample file's addresses may be of both versions, or ranges.
const (
	IPv4    EntryKind = "ipv4"
	IPv6    EntryKind = "ipv6"
	Users   EntryKind = "user"
	Devices EntryKind = "device"
)

// Blocklist forecasts a workload in every structure and under each authority that can
// have it. The candidates are named as in "set/redis" and "bloom/sql".
func Blocklist(w BlocklistWorkload, h Hosting) (Forecast, error) {
	p, err := newListPlan(w, h)
	if err != nil {
		return Forecast{}, err
	}
	p.entries = p.generate(entriesToProfile)
	return p.forecast(), nil
}

const entriesToProfile = 20_000

var structures = []blocklist.Structure{blocklist.Set, blocklist.Bitmap, blocklist.Bloom}

// listPlan is a checked workload, and entries that stand for its own.
type listPlan struct {
	BlocklistWorkload
	findings
	hosting Hosting
	entries []ban.Entry
}

func newListPlan(w BlocklistWorkload, h Hosting) (*listPlan, error) {
	if w.HighestID != 0 {
		w.Kind = cmp.Or(w.Kind, Users)
	}
	w.Name, w.Kind = cmp.Or(w.Name, "bans"), cmp.Or(w.Kind, IPv4)
	h, err := h.resolve()
	return &listPlan{BlocklistWorkload: w, hosting: h}, cmp.Or(w.check(), peer.CheckName("list", w.Name), err)
}

func (w BlocklistWorkload) check() error {
	switch {
	case w.Entries < 1:
		return refuse("entries", "the number of entries is missing; give one, such as 1M")
	case !slices.Contains([]EntryKind{IPv4, IPv6, Users, Devices}, w.Kind):
		return refuse("kind", "%.40q is not a kind of entry; use ipv4, ipv6, user or device", w.Kind)
	case w.Entries > 1e12 || w.Kind == IPv4 && w.Entries > 1<<32:
		return refuse("entries", "a list cannot have %s entries; give up to a trillion, and no more than there are addresses", amount.Count(float64(w.Entries)))
	case w.HighestID != 0 && w.Kind != Users:
		return refuse("highest-id", "only users have a highest id; leave it out, or use the kind user")
	case w.HighestID != 0 && w.HighestID < w.Entries:
		return refuse("highest-id", "ids up to %d are fewer than the entries; give the highest id of any user, banned or not", w.HighestID)
	}
	return nil
}

func candidateName(s blocklist.Structure, a blocklist.Authority) string {
	return string(s) + "/" + string(a)
}

func (p *listPlan) forecast() Forecast {
	count := float64(p.Entries)
	f := Forecast{Workload: p.describe(), Items: count, Unit: "entry", Hosting: p.hosting, Notes: p.notes}
	for _, s := range structures {
		profile, measured := profileList(s, p.entries), p.measured[string(s)]
		if !profile.applies {
			measured = p.measured[string(blocklist.Set)]
		}
		for _, a := range []blocklist.Authority{blocklist.Redis, blocklist.SQL} {
			if s == blocklist.Bloom && a == blocklist.Redis {
				continue
			}
			c := p.work(profile).candidate(candidateName(s, a), p.hosting, measured)
			switch {
			case !profile.applies && s == blocklist.Bitmap:
				c.Unfit = "smaller only for lasting bans of numeric ids"
			case !profile.applies:
				c.Unfit = "smaller only for lasting bans of single values"
			case p.Durable && a == blocklist.Redis:
				c.Unfit = "only as durable as Redis"
			case c.Primaries > 1:
				c.Unfit = "a list must fit on one node"
			}
			f.Candidates = append(f.Candidates, c)
		}
	}
	f.RulesOfThumb = []RuleOfThumb{{Name: "a plain Set of addresses", Working: amount.Count(count) + " × 50–80 B", Bytes: 50 * count, High: 80 * count}}
	f.Notes = append(f.Notes, "Under sql the database also holds every entry and the audit log, whose cost is not counted. Each process with a mirror holds the list too.")
	if p.Entries > blocklist.MaxImport {
		f.Notes = append(f.Notes, fmt.Sprintf("An import takes up to %s entries, so loading these takes %s.",
			amount.Count(blocklist.MaxImport), amount.Count(math.Ceil(count/blocklist.MaxImport))))
	}
	f.Recommendation = p.recommend(f)
	return f
}

func (p *listPlan) describe() string {
	what := map[EntryKind]string{IPv4: "IPv4 addresses", IPv6: "IPv6 addresses", Users: "users with 64-bit ids", Devices: "devices with UUIDs"}[p.Kind]
	if p.HighestID > 0 {
		what = "users with ids up to " + amount.Count(float64(p.HighestID))
	} else if p.fromFile != "" {
		what = "values like those of " + p.fromFile
	}
	term, made := "lasting ban", "imported"
	if p.Expiring {
		term = "expiring ban"
	}
	if p.Singly {
		made = "made one at a time"
	}
	return fmt.Sprintf("%s of %s, %s", amount.About(float64(p.Entries), term), what, made)
}

func (p *listPlan) recommend(f Forecast) Recommendation {
	structure, authority := blocklist.Set, blocklist.Redis
	if p.Durable {
		authority = blocklist.SQL
	}
	set, bitmap := f.Candidate(candidateName(blocklist.Set, authority)), f.Candidate(candidateName(blocklist.Bitmap, authority))
	bloom := f.Candidate(candidateName(blocklist.Bloom, blocklist.SQL))
	sizes := func(c Candidate) string {
		return fmt.Sprintf("%s where a set takes %s", amount.Bytes(c.DataBytes), amount.Bytes(set.DataBytes))
	}
	var reason string
	// The smaller structures give up each entry's reason, so they have to spare something worth having.
	switch {
	case bitmap.Unfit == "" && set.SettledBytes > 1e6 && bitmap.SettledBytes < set.SettledBytes/2:
		structure, reason = blocklist.Bitmap, "The ids are dense, so bits take "+sizes(bitmap)+". A ban's reason is then only in the history."
	case bloom.Unfit == "" && (set.Unfit != "" || set.DataBytes > gigabyte):
		structure, authority = blocklist.Bloom, blocklist.SQL
		reason = "A filter takes " + sizes(bloom) + ". SQL confirms its hits: every banned value, and one in a thousand others."
	case set.Unfit == "":
		reason = fmt.Sprintf("It is exact, keeps each entry's source, reason and expiry, and takes only %s.", amount.Bytes(set.DataBytes))
	default:
		return Recommendation{Summary: "a larger node, or several lists", Reason: fmt.Sprintf(
			"A list lives on one node, and this one fits in no structure. As sets, it would fill %s of this size.", amount.About(float64(set.Primaries), "node"))}
	}
	if p.Durable {
		reason += " SQL keeps every change, and Redis is rebuilt from it after a loss."
	} else if authority == blocklist.Redis {
		reason += " If no ban may be lost, or you need a full audit log, plan for a durable list."
	}
	return Recommendation{
		Candidate: candidateName(structure, authority), Reason: reason,
		Summary: fmt.Sprintf("the %s structure, with the %s authority", structure, authority),
		Command: fmt.Sprintf("redoubt block create %s --structure %s --authority %s", p.Name, structure, authority),
	}
}
