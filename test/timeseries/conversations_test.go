package timeseries

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

func TestRedoubtAnswersAsTheModel(t *testing.T) {
	comparison{subject: redoubt(t)}.run(t)
}

func TestRedoubtAnswersAsTheModule(t *testing.T) {
	judge := module(t)
	comparison{subject: redoubt(t), judge: judge, withModule: true}.run(t)
}

func TestTheModuleAnswersAsTheModel(t *testing.T) {
	comparison{subject: module(t), withModule: true}.run(t)
}

func TestALateSampleOpensANewRulesBucket(t *testing.T) {
	address, _ := serve(t, redistest.Start(t))
	replies := dial(t, address, 2).send(
		words("TS.ADD", "raw", 15, 1), words("TS.CREATE", "sums"), words("TS.CREATERULE", "raw", "sums", "AGGREGATION", "sum", 10),
		words("TS.ADD", "raw", 12, 2), words("TS.ADD", "raw", 25, 4), words("TS.RANGE", "sums", "-", "+", "LATEST"))
	got, want := replies[len(replies)-1], list(list(integer(10), number(3)), list(integer(20), number(4)))
	if !want.accepts(got) {
		t.Error(contrast(got, want))
	}
}

// party is one side of a comparison.
type party struct {
	// connections are by server and protocol.
	connections map[[2]int]connection
	fold        func()
}

func newParty(t *testing.T, addresses [2]string, fold func()) *party {
	p := &party{map[[2]int]connection{}, fold}
	for server, address := range addresses {
		for _, protocol := range []int{2, 3} {
			p.connections[[2]int{server, protocol}] = dial(t, address, protocol)
		}
	}
	return p
}

func redoubt(t *testing.T) *party {
	redis := redistest.Start(t)
	first, store := serve(t, redis)
	second, _ := serve(t, redis)
	return newParty(t, [2]string{first, second}, func() { must(0, store.Flush(t.Context())) })
}

func module(t *testing.T) *party {
	address := redistest.TimeSeries(t, prefix).Options().Addr
	return newParty(t, [2]string{address, address}, func() {})
}

// take returns a reply for each of a turn's steps.
func (p *party) take(t turn) []reply {
	if t.foldsBefore {
		p.fold()
	}
	var commands [][]string
	for _, s := range t.steps {
		commands = append(commands, s.args)
	}
	if t.multi {
		commands = slices.Concat([][]string{{"MULTI"}}, commands, [][]string{{"EXEC"}})
	}
	replies := p.connections[[2]int{t.server, t.protocol}].send(commands...)
	if t.multi && len(replies[len(replies)-1].items) == len(t.steps) {
		replies = replies[len(replies)-1].items
	}
	for i, s := range t.steps {
		replies[i] = replies[i].settled(s.args[0])
	}
	return replies
}

// comparison holds a subject to the replies of a judge, or of the model if there is none.
type comparison struct {
	subject, judge *party
	withModule     bool
}

func (c comparison) run(t *testing.T) {
	failures, generated, compared := 0, 0, 0
	for seed := *firstSeed; seed < *firstSeed+*conversations && failures < *maxFailures; seed++ {
		whole := generate(seed, *turns)
		conversation, difference := c.play(whole)
		generated, compared = generated+countSteps(whole), compared+countSteps(conversation)
		if difference != "" {
			conversation, difference = c.shrink(conversation, difference)
			t.Errorf("-seed %d:\n%s%s", seed, transcript(conversation), difference)
			failures++
		}
	}
	t.Logf("sent %d of %d commands", compared, generated)
	if failures == 0 && compared < generated*3/4 {
		t.Error("the model left out too many commands for the rest to show much")
	}
}

func countSteps(conversation []turn) (n int) {
	for _, t := range conversation {
		n += len(t.steps)
	}
	return n
}

// play starts from no keys, and returns the turns that it took up to the first difference.
func (c comparison) play(conversation []turn) (taken []turn, difference string) {
	for _, p := range []*party{c.subject, c.judge} {
		if p != nil {
			p.take(turn{protocol: 2, steps: []step{{args: words("DEL", scratch, keyNames)}}})
		}
	}
	m := &model{}
	for _, t := range conversation {
		var want []reply
		steps := t.steps
		t.steps, m.resp3 = nil, t.protocol == 3
		for _, s := range steps {
			next := m.clone()
			answer := s.answer(next)
			if !next.undefined && (!next.departs || !c.withModule) {
				m, t.steps, want = next, append(t.steps, s), append(want, answer)
			}
		}
		if c.judge != nil {
			want = c.judge.take(t)
		}
		taken = append(taken, t)
		got := c.subject.take(t)
		for i, s := range t.steps {
			if !want[i].accepts(got[i]) {
				return taken, fmt.Sprintf("to %s\n%s", spell(s.args), contrast(got[i], want[i]))
			}
		}
	}
	return taken, ""
}

// contrast shows two replies, from their first difference if they are long.
func contrast(got, want reply) string {
	i := 0
	for i < min(len(got.items), len(want.items)) && want.items[i].accepts(got.items[i]) {
		i++
	}
	if len(got.String())+len(want.String()) < 400 || got.items == nil || want.items == nil {
		return fmt.Sprintf(" got %v\nwant %v", got, want)
	}
	if len(got.items) == len(want.items) && i < len(got.items) {
		return fmt.Sprintf("item %d: %s", i, contrast(got.items[i], want.items[i]))
	}
	return fmt.Sprintf("from item %d:\n got %v\nwant %v", i, got.items[i:], want.items[i:])
}

// shrink leaves out every turn, and then every step, that a difference does not need.
func (c comparison) shrink(conversation []turn, difference string) ([]turn, string) {
	try := func(from, to int, replacement ...turn) {
		shorter := slices.Concat(conversation[:from], replacement, conversation[to:])
		if _, found := c.play(shorter); found != "" {
			conversation, difference = shorter, found
		}
	}
	for _, size := range []int{8, 3, 1} {
		for i := len(conversation) - 1 - size; i >= 0; i -= size {
			try(i, i+size)
		}
	}
	for i := range conversation {
		if slices.ContainsFunc(conversation[i].steps, func(s step) bool { return slices.Contains(s.args, scratch) }) {
			continue // These steps need each other.
		}
		for j := len(conversation[i].steps) - 1; j >= 0; j-- {
			t := conversation[i]
			t.steps = slices.Concat(t.steps[:j], t.steps[j+1:])
			try(i, i+1, t)
		}
	}
	return conversation, difference
}

func transcript(conversation []turn) string {
	var b strings.Builder
	for _, t := range conversation {
		if t.foldsBefore {
			b.WriteString("a fold\n")
		}
		where := fmt.Sprintf("server %d, RESP%d%s:", t.server, t.protocol, map[bool]string{true: ", MULTI"}[t.multi])
		for _, s := range t.steps {
			fmt.Fprintf(&b, "%-24s%s\n", where, spell(s.args))
			where = ""
		}
	}
	return b.String()
}

// spell quotes only the arguments that need it.
func spell(args []string) string {
	args = slices.Clone(args)
	for i, arg := range args {
		if quoted := fmt.Sprintf("%+q", arg); arg == "" || strings.ContainsAny(quoted, ` \`) {
			args[i] = quoted
		}
	}
	return strings.Join(args, " ")
}
