package planapi

import (
	"strings"

	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/plan"
)

// Choose asks for [plan.Choose].
type Choose struct {
	Preset       string `query:"preset" value:"name" example:"sessions" doc:"Usual answers: follows, leaderboards, sessions, verification-codes, rate-counters, carts, orders or payments"`
	Loss         string `query:"loss" value:"kind" doc:"How bad a loss is: rebuildable, serious or intolerable"`
	Size         string `query:"size" value:"size" doc:"The data's size in Redis, such as 20GB"`
	Hot          string `query:"hot" value:"share" doc:"The part that is in daily use (default 20%)"`
	Budget       string `query:"budget" value:"sum" doc:"The most to spend on Redis in a month"`
	Rate         string `query:"rate" value:"N" doc:"Operations a second at the peak"`
	MachineRate  string `query:"machine-rate" value:"N" doc:"Operations a second of one database machine (default 10,000)"`
	MachinePrice string `query:"machine-price" value:"sum" doc:"What that machine costs a month (default 500)"`
	PeopleCost   string `query:"people-cost" value:"sum" doc:"What running the database costs a month in work (default 1,000, or 3,000 if sharded)"`
	Hosting
}

// presetNamed also takes a name in the singular, with spaces, or by its last word.
func presetNamed(text string) string {
	name := strings.NewReplacer(" ", "-", "_", "-").Replace(word[string](text))
	for _, preset := range plan.Presets() {
		if name != "" && strings.HasSuffix("-"+preset, "-"+strings.TrimSuffix(name, "s")+"s") {
			return preset
		}
	}
	return text
}

func perSecond(text string) (float64, error) {
	return amount.ParseNumber(strings.TrimSuffix(text, "/s"))
}

// Answer makes the choice.
func (q Choose) Answer() (plan.Choice, error) {
	r := new(reader)
	s := plan.Situation{
		Preset: presetNamed(q.Preset), Loss: word[plan.Loss](q.Loss),
		Bytes: read(r, "size", q.Size, amount.ParseBytes), Hot: read(r, "hot", q.Hot, amount.ParseShare), Budget: read(r, "budget", q.Budget, amount.ParseNumber),
		Rate: read(r, "rate", q.Rate, perSecond), MachineRate: read(r, "machine-rate", q.MachineRate, perSecond),
		MachinePrice: read(r, "machine-price", q.MachinePrice, amount.ParseNumber), PeopleCost: read(r, "people-cost", q.PeopleCost, amount.ParseNumber),
	}
	hosting := q.read(r, "")
	if r.err != nil {
		return plan.Choice{}, r.err
	}
	return plan.Choose(s, hosting)
}
