package formats_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/series"
)

// content is all that readers can tell, as lines in sections named "TOPIC: SUBJECT". The
// lines are saved, so their form never changes: whatever is new takes a new topic.
type content map[string][]string

type topic string

const (
	names    topic = "names"
	settings topic = "setting"

	points     topic = "points"
	labels     topic = "labels"
	rollups    topic = "rollups"
	groups     topic = "groups"
	backlogs   topic = "backlogs"
	deliveries topic = "deliveries"

	entries  topic = "entries"
	verdicts topic = "verdicts"
	members  topic = "members"
	totals   topic = "totals"
	history  topic = "history"

	edges topic = "edges"
	users topic = "users"
	ties  topic = "ties"

	// records is what only one case reads.
	records topic = "records"
)

func (c content) add(t topic, subject string, lines ...string) {
	section := string(t) + ": " + subject
	c[section] = append(c[section], lines...)
}

func (c content) about(topics ...topic) content   { return c.pick(topics, true) }
func (c content) without(topics ...topic) content { return c.pick(topics, false) }

func (c content) pick(topics []topic, listed bool) content {
	picked := maps.Clone(c)
	maps.DeleteFunc(picked, func(section string, _ []string) bool {
		t, _, _ := strings.Cut(section, ":")
		return slices.Contains(topics, topic(t)) != listed
	})
	return picked
}

func readExpected(folder string) (c content) {
	if err := json.Unmarshal([]byte(readText(filepath.Join(folder, expectedFile))), &c); err != nil {
		panic(err)
	}
	return c
}

func addSettings[T any](c content, subject string, all T) {
	fields := reflect.ValueOf(all)
	for i := range fields.NumField() {
		c.add(settings, subject+" "+fields.Type().Field(i).Name, string(must(json.Marshal(fields.Field(i).Interface()))))
	}
}

func (s *site) content() content {
	ctx, c := s.Context(), content{}
	for _, kind := range []struct {
		noun  string
		names []string
		read  func(content, string)
	}{
		{"stores", must(s.series.Stores(ctx)), s.readStore},
		{"lists", must(s.lists.Lists(ctx)), s.readList},
		{"graphs", must(s.graphs.Graphs(ctx)), s.readGraph},
	} {
		c.add(names, kind.noun, kind.names...)
		for _, name := range kind.names {
			kind.read(c, name)
		}
	}
	return c
}

func pointLine(at series.Time, value float64) string {
	if math.IsNaN(value) {
		return fmt.Sprintf("%d NaN(%#x)", int64(at), math.Float64bits(value))
	}
	return fmt.Sprint(int64(at), " ", value)
}

func (s *site) readStore(c content, name string) {
	ctx, store := s.Context(), s.series.Store(name)
	its := must(store.Settings(ctx))
	addSettings(c, "store "+name, its)
	c.add(labels, name)
	for _, one := range must(store.Range(ctx, series.RangeQuery{Span: series.AllTime()})).Series {
		c.add(labels, name, fmt.Sprintf("%q %q", one.Series.Name(), one.Series.Labels()))
		for _, p := range one.Points {
			c.add(points, name+" "+one.Series.String(), pointLine(p.Time, p.Value))
		}
	}
	for _, tier := range its.Rollups {
		span := series.AllTime()
		if tier.Keep > 0 {
			span.From = series.At(present.Add(-tier.Keep))
		}
		all := []series.Aggregation{series.Count, series.Sum, series.Min, series.Max, series.First, series.Last, series.Variance}
		for _, b := range must(store.Aggregate(ctx, series.BucketQuery{Span: span, Step: series.Every(tier.Step), Aggregations: all})).Series {
			for i, start := range b.Starts {
				line := fmt.Sprint(int64(start))
				for j, values := range b.Values {
					line += fmt.Sprintf(" %s=%.9g", all[j], values[i]) // The last digits depend on the order of adding.
				}
				c.add(rollups, fmt.Sprint(name, " ", b.Series, " ", tier.Step), line)
			}
		}
	}
	for _, g := range must(store.Groups(ctx)) {
		c.add(groups, name, g.Name)
		// Whether a delivery that is pending has lapsed goes by Redis's real clock.
		if g.Name != readingGroup {
			c.add(backlogs, name, fmt.Sprint(g.Name, " unread=", g.Unread, " pending=", g.Pending))
		}
	}
}

// readingGroup has acknowledged all that it was given.
const readingGroup = "reading"

// receive takes what awaits readingGroup.
func (s *site) receive() content {
	ctx, c := s.Context(), content{}
	for _, name := range must(s.series.Stores(ctx)) {
		store := s.series.Store(name)
		if !slices.ContainsFunc(must(store.Groups(ctx)), func(g series.Group) bool { return g.Name == readingGroup }) {
			continue
		}
		var lines []string
		consumer := store.Consumer(readingGroup, time.Hour)
		for d := must(consumer.Receive(ctx, 0)); len(d.Samples) > 0; d = must(consumer.Receive(ctx, 0)) {
			for _, sample := range d.Samples {
				lines = append(lines, sample.Series.String()+" "+pointLine(sample.Time, sample.Value))
			}
			s.check(consumer.Acknowledge(ctx, d.Receipt))
		}
		c.add(deliveries, name, sorted(lines)...)
	}
	return c
}

func entryLine(e blocklist.Entry) string {
	at := func(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
	return fmt.Sprintf("%s %s %q source=%q reason=%q operator=%q created=%s expires=%s", e.Action, e.Kind, e.Value, e.Source, e.Reason, e.Operator, at(e.Created), at(e.Expires))
}

func (s *site) readList(c content, name string) {
	ctx, list := s.Context(), s.lists.List(name)
	info := must(list.Info(ctx))
	addSettings(c, "list "+name, info.Settings)
	c.add(totals, name, fmt.Sprint("revision ", info.Revision))
	for _, n := range must(list.Count(ctx, blocklist.Filter{})) {
		c.add(totals, name, fmt.Sprintf("%s %s bans=%d allowances=%d", n.Source, n.Kind, n.Bans, n.Allowances))
	}
	var lines []string
	values := map[blocklist.Kind][]string{}
	for q, more := (blocklist.Query{}), true; more; {
		page := must(list.Entries(ctx, q))
		for _, e := range page.Entries {
			address, _, _ := strings.Cut(e.Value, "/")
			lines, values[e.Kind] = append(lines, entryLine(e)), append(values[e.Kind], strings.Split(address, "-")[0])
		}
		q.Cursor, more = page.Next, page.Next != ""
	}
	c.add(entries, name, sorted(lines)...)
	// A listing would not notice that a value's hash, or a filter's bits, had moved.
	for kind, some := range values {
		some = sorted(some)
		for i, decision := range must(list.Check(ctx, kind, some...)) {
			c.add(verdicts, name+" "+string(kind), fmt.Sprint(some[i], " blocked=", decision.Blocked))
		}
	}
	for kind, key := range info.PlainSets {
		c.add(members, name+" "+string(kind), sorted(must(s.Redis.SMembers(ctx, key).Result()))...)
	}
	var events []string
	for q, more := (blocklist.HistoryQuery{}), true; more; {
		page := must(list.History(ctx, q))
		for _, e := range page.Events {
			events = append(events, fmt.Sprintf("%04d %s caller=%q added=%d changed=%d removed=%d", e.Revision, entryLine(e.Entry), e.Caller, e.Added, e.Changed, e.Removed))
		}
		q.Cursor, more = page.Next, page.Next != ""
	}
	c.add(history, name, sorted(events)...)
}

func linkLine(l graph.Link) string { return fmt.Sprint(l.ID, "@", l.Since.Unix()) }

func (s *site) readGraph(c content, name string) {
	ctx, g := s.Context(), s.graphs.Graph(name)
	addSettings(c, "graph "+name, must(g.Info(ctx)).Settings)
	var lines, ids []string
	s.check(g.Edges(ctx, func(follower string, followee graph.Link) error {
		lines, ids = append(lines, follower+" "+linkLine(followee)), append(ids, follower, followee.ID)
		return nil
	}))
	c.add(edges, name, sorted(lines)...)
	s.readTies(c, name)
	for _, id := range slices.Compact(sorted(ids)) {
		counts := must(g.Counts(ctx, id))
		c.add(users, name, fmt.Sprint(id, " following=", counts.Following, " followers=", counts.Followers))
		for q, more := (graph.Query{}), true; more; {
			page := must(g.Followers(ctx, id, q))
			for _, follower := range page.Links {
				c.add(users, name, "  followed by "+linkLine(follower))
			}
			q.Cursor, more = page.Next, page.Next != ""
		}
	}
}

// readTies reads all but follows, and each request from its other end too.
func (s *site) readTies(c content, name string) {
	ctx, g := s.Context(), s.graphs.Graph(name)
	var all []graph.Edge
	s.check(g.AllEdges(ctx, func(e graph.Edge) error {
		all = append(all, e)
		return nil
	}))
	var lines []string
	for _, e := range slices.DeleteFunc(all, func(e graph.Edge) bool { return e.Kind == "follow" }) {
		line := fmt.Sprint(e.Kind, " ", e.From, " ", e.To, "@", e.Since.Unix())
		if e.To != "" {
			line += fmt.Sprint(" blocked=", must(g.Relations(ctx, e.To, e.From))[0].Blocked(), " requests=", len(must(g.Requests(ctx, e.To, graph.Query{})).Links))
		}
		lines = append(lines, line)
	}
	c.add(ties, name, sorted(lines)...)
}
