package plan

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/amount"
)

// Loss is how bad it is to lose the data's last changes, or all of it.
type Loss string

const (
	// Rebuildable data can be derived or asked for again.
	Rebuildable Loss = "rebuildable"
	// Serious losses upset users, but a second's worth can be lived with.
	Serious Loss = "serious"
	// Intolerable losses cost money or break the law.
	Intolerable Loss = "intolerable"
)

// Design is where data lives.
type Design string

const (
	// RedisAlone has no other copy.
	RedisAlone Design = "redis"
	// RedisWithSQL commits each change to SQL, and reads all of the data from Redis.
	RedisWithSQL Design = "redis-with-sql"
	// HotAndCold keeps the part in daily use in Redis, and the rest on disk.
	HotAndCold Design = "hot-cold"
	// SQLWithCache keeps in Redis only what may be thrown away.
	SQLWithCache Design = "sql-with-cache"
)

// Situation answers the three questions of [Choose]. It needs a Loss or a Preset.
type Situation struct {
	// Preset is one of [Presets]. It answers what the other fields leave open.
	Preset string

	// Loss is the first question: how bad is one?
	Loss Loss

	// The second: does it fit, and at what cost? Bytes is the size in Redis, which a
	// [Forecast] gives; without it, the data is taken to fit. Hot is the share in daily
	// use, 0.2 by default. Budget is the most to spend on Redis in a month, if there is one.
	Bytes, Hot, Budget float64

	// The third: what would the same speed cost on a database? Rate is the operations a
	// second at the peak, and MachineRate those of one database machine, 10,000 by
	// default. MachinePrice is one's for a month, 500 by default. PeopleCost is that of
	// the work of running them for a month: by default 1,000, and 3,000 if sharded.
	Rate, MachineRate, MachinePrice, PeopleCost float64
}

var presets = map[string]Situation{
	"follows":            {Loss: Serious, Rate: 100_000},
	"leaderboards":       {Loss: Rebuildable, Rate: 50_000},
	"sessions":           {Loss: Rebuildable, Rate: 50_000},
	"verification-codes": {Loss: Rebuildable, Rate: 1000},
	"rate-counters":      {Loss: Rebuildable, Rate: 100_000, Hot: 1},
	"carts":              {Loss: Serious, Rate: 20_000, Hot: 0.1},
	"orders":             {Loss: Intolerable, Rate: 2000},
	"payments":           {Loss: Intolerable, Rate: 1000},
}

// Presets returns the names of the kinds of data whose usual answers are known.
func Presets() []string { return slices.Sorted(maps.Keys(presets)) }

// Choice is where to keep the data, and how to set Redis up for that.
type Choice struct {
	Design  Design `json:"design"`
	Summary string `json:"summary"`
	Reason  string `json:"reason"`
	Loss    Loss   `json:"loss"`
	// Working has the three questions, each with its answer.
	Working []AnsweredQuestion `json:"working"`
	// Whole is the bill for all the data in Redis, and Hot for the part in daily use.
	// Both are nil if the size is not known.
	Whole *Bill `json:"whole,omitempty"`
	Hot   *Bill `json:"hot,omitempty"`
	// DatabaseMachines, standbys included, and the people who run them cost DatabaseCost a month.
	DatabaseMachines int64   `json:"database_machines"`
	DatabaseCost     float64 `json:"database_cost"`
	// Settings are lines for redis.conf, and Replicas is how many each primary should have.
	Settings []RedisSetting `json:"settings"`
	Replicas int            `json:"replicas"`
	// Ack is the value for Redoubt's --ack.
	Ack   string   `json:"ack"`
	Notes []string `json:"notes,omitempty"`
}

// AnsweredQuestion is a step towards a [Choice].
type AnsweredQuestion struct {
	Question string `json:"question"`
	Answer   string `json:"answer"`
}

func (s Situation) resolve() (Situation, error) {
	preset, known := presets[s.Preset]
	s.Loss, s.Rate, s.Hot = cmp.Or(s.Loss, preset.Loss), cmp.Or(s.Rate, preset.Rate), cmp.Or(s.Hot, preset.Hot, 0.2)
	s.MachineRate, s.MachinePrice = cmp.Or(s.MachineRate, 10_000), cmp.Or(s.MachinePrice, 500)
	switch {
	case s.Preset != "" && !known:
		return s, refuse("preset", "%.40q is not a preset; use %s", s.Preset, strings.Join(Presets(), ", "))
	case s.Loss == "":
		return s, refuse("loss", "say how bad a loss is (rebuildable, serious or intolerable), or set --preset to one of %s", strings.Join(Presets(), ", "))
	case lossMeanings[s.Loss] == "":
		return s, refuse("loss", "%.40q is not a kind of loss; use rebuildable, serious or intolerable", s.Loss)
	case !within(s.Bytes, 0, 1e18):
		return s, refuse("size", "the size is out of range; give up to 1EB")
	case !within(s.Hot, 0, 1):
		return s, refuse("hot", "the hot share cannot be %g; give one up to 1", s.Hot)
	case !within(s.Rate, 0, 1e12):
		return s, refuse("rate", "the rate is out of range; give up to a trillion operations a second")
	case !within(s.MachineRate, 1, 1e12):
		return s, refuse("machine-rate", "the rate is out of range; give 1 to a trillion operations a second")
	}
	return s, cmp.Or(checkMoney("budget", s.Budget), checkMoney("machine-price", s.MachinePrice), checkMoney("people-cost", s.PeopleCost))
}

var lossMeanings = map[Loss]string{
	Rebuildable: "Rebuildable: the data can be derived or asked for again.",
	Serious:     "Serious: users would be upset, but a second's worth can be lived with.",
	Intolerable: "Intolerable: no acknowledged change may ever be lost.",
}

var designSummaries = map[Design]string{
	RedisAlone: "Redis alone", RedisWithSQL: "Redis with SQL", HotAndCold: "a hot/cold split", SQLWithCache: "SQL, with Redis as a cache",
}

// Choose decides between Redis and SQL. Where a loss is [Serious], the hosting's Copies
// default to 3, so that a replica is left after a failover.
func Choose(s Situation, h Hosting) (Choice, error) {
	s, err := s.resolve()
	if err != nil {
		return Choice{}, err
	} else if s.Loss == Serious {
		h.Copies = cmp.Or(h.Copies, 3)
	}
	if h, err = h.resolve(); err != nil {
		return Choice{}, err
	}
	c := Choice{Loss: s.Loss, Replicas: h.Copies - 1}
	speed := c.priceDatabase(s)
	fit := c.priceRedis(s, h)
	c.Working = []AnsweredQuestion{
		{"How bad is a loss?", lossMeanings[s.Loss]}, {"Does it fit, and at what cost?", fit}, {"What would the same speed cost on a database?", speed},
	}
	c.Design, c.Reason = c.decide(s)
	c.Summary = designSummaries[c.Design]
	if c.Whole == nil && s.Loss != Intolerable {
		c.Notes = append(c.Notes, fmt.Sprintf("This depends on the size: it holds while the data fits on a node, up to %s. Past that it may be a hot/cold split; give the size to know.",
			amount.Bytes(h.NodeBytes/h.Headroom)))
	}
	c.configure()
	return c, nil
}

// Each database primary has a standby.
const machinesPerPrimary = 2

func (c *Choice) priceDatabase(s Situation) (answer string) {
	primaries, people := max(math.Ceil(s.Rate/s.MachineRate), 1), cmp.Or(s.PeopleCost, 1000)
	if primaries > 1 {
		people = cmp.Or(s.PeopleCost, 3000)
	}
	machines := machinesPerPrimary * primaries
	c.DatabaseMachines, c.DatabaseCost = int64(machines), machines*s.MachinePrice+people
	answer = "With no rate given, one machine is taken to keep up, and has a standby."
	if s.Rate > 0 {
		answer = fmt.Sprintf("%s a second, at %s a machine, take %s and as many standbys.", amount.About(s.Rate, "operation"), amount.Count(s.MachineRate), amount.About(primaries, "machine"))
	}
	return answer + fmt.Sprintf(" That is %s machines × %s + %s for people = %s a month.", amount.Count(machines), amount.Money(s.MachinePrice), amount.Money(people), amount.Money(c.DatabaseCost))
}

func (c *Choice) priceRedis(s Situation, h Hosting) (answer string) {
	if s.Bytes == 0 {
		return "With no size given, it is taken to fit on one node."
	}
	c.Whole, c.Hot = new(h.bill(s.Bytes, 0)), new(h.bill(s.Bytes*s.Hot, 0))
	answer = fmt.Sprintf("%s × %g of headroom × (1 + %s) = %s on %s, for %s a month. The hot %s would cost %s.",
		amount.Bytes(s.Bytes), h.Headroom, amount.About(float64(c.Replicas), "replica"),
		amount.Bytes(c.Whole.TotalBytes), amount.About(float64(c.Whole.Nodes), "node"), amount.Money(c.Whole.MonthlyCost), amount.Share(s.Hot), amount.Money(c.Hot.MonthlyCost))
	if s.Budget > 0 {
		answer += fmt.Sprintf(" The budget is %s.", amount.Money(s.Budget))
	}
	return answer
}

// objection says why a bill is too high, if it is. One node is worth having in any case.
func (c *Choice) objection(s Situation, b *Bill) string {
	switch {
	case b != nil && s.Budget > 0 && b.MonthlyCost > s.Budget:
		return "is over the budget"
	case b != nil && s.Budget == 0 && b.Primaries > 1 && b.MonthlyCost > c.DatabaseCost:
		return "takes a Cluster that costs more than the database"
	}
	return ""
}

func (c *Choice) decide(s Situation) (Design, string) {
	whole, hot := c.objection(s, c.Whole), c.objection(s, c.Hot)
	switch {
	case s.Loss == Intolerable:
		return SQLWithCache, "Redis replicates asynchronously and has no rollback, so the truth belongs in a database's transactions, whatever that costs."
	case hot != "":
		return SQLWithCache, "Keeping even the hot part in Redis " + hot + ". Give a cache what you can spare."
	case whole != "":
		return HotAndCold, fmt.Sprintf("Keeping it all in Redis %s, but the hot %s is worth its memory.", whole, amount.Share(s.Hot))
	case s.Loss == Rebuildable:
		return RedisAlone, "It fits, and a loss can be made good, so a second store would only add work."
	case c.DatabaseMachines > machinesPerPrimary:
		return RedisAlone, "It fits, and only a sharded database would keep up. An append-only file and replicas bound a loss for less."
	}
	return RedisWithSQL, "A loss would be serious, and one database machine keeps up with the changes, so commit them there and read from Redis."
}
