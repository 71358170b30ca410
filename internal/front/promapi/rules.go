package promapi

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/redoubt/redoubt/internal/base/reach"
	"github.com/redoubt/redoubt/internal/base/regex"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/auth"
	"github.com/redoubt/redoubt/internal/front/promparse"
	"github.com/redoubt/redoubt/internal/ops/rules"
	"github.com/redoubt/redoubt/series"
)

// ruleRoutes take no query slot: they read no series, and matter most when the server is busy.
func (h *Handler) ruleRoutes() []api.Route {
	route := func(name, summary string, list func(*params, []*rules.Group) func(*encoder)) api.Route {
		return api.Route{
			Method: http.MethodGet, Path: "/api/v1/" + name, Summary: summary, Access: auth.Read,
			Serve: func(w http.ResponseWriter, r *http.Request, store string) {
				groups, err := h.ruleGroups(r.Context(), cmp.Or(store, series.DefaultStore))
				if err != nil {
					classify(err).write(w)
					return
				}
				p := readParams(w, r)
				data := list(p, groups)
				if p.err != nil {
					classify(p.err).write(w)
					return
				}
				answer{data: data}.write(w)
			},
		}
	}
	return []api.Route{
		route("rules", "List the store's rules, with their health and their alerts", listRules),
		route("alerts", "List the store's pending and firing alerts", listAlerts),
	}
}

func (h *Handler) ruleGroups(ctx context.Context, store string) ([]*rules.Group, error) {
	if err := reach.Of(ctx).Check(reach.Series, store); err != nil || h.config.Rules == nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, h.config.Timeout)
	defer cancel()
	return h.config.Rules.Groups(ctx, store)
}

func listAlerts(_ *params, groups []*rules.Group) func(*encoder) {
	return func(out *encoder) {
		separator := ""
		out.raw(`{"alerts":[`)
		for _, g := range groups {
			for _, r := range g.Rules {
				for _, a := range r.Alerts {
					out.raw(separator)
					out.alert(a)
					separator = ","
				}
			}
		}
		out.raw("]}")
	}
}

func listRules(p *params, groups []*rules.Group) func(*encoder) {
	wanted, withAlerts := readRuleFilter(p), true
	if text := p.Form.Get("exclude_alerts"); text != "" {
		exclude, err := strconv.ParseBool(strings.ToLower(text))
		if err != nil {
			p.reject("exclude_alerts", "%.100q is neither true nor false", text)
		}
		withAlerts = !exclude
	}
	limit, groups := readGroupPage(p, groups)
	var page []rules.Group
	for _, g := range groups {
		shown := *g
		shown.Rules = slices.DeleteFunc(slices.Clone(g.Rules), func(r rules.Rule) bool { return !wanted(g, r) })
		if len(shown.Rules) > 0 {
			page = append(page, shown)
		}
	}
	return func(out *encoder) {
		out.raw(`{"groups":`)
		out.list(min(len(page), limit), func(i int) { out.group(&page[i], withAlerts) })
		if len(page) > limit {
			out.member("groupNextToken", groupToken(&page[limit]))
		}
		out.raw("}")
	}
}

func readRuleFilter(p *params) func(*rules.Group, rules.Rule) bool {
	kind, selected := strings.ToLower(p.Form.Get("type")), readLabelFilter(p)
	if kind != "" && kind != "alert" && kind != "record" {
		p.reject("type", "not supported value %.100q; use alert or record", kind)
	}
	among := func(name, value string) bool { return len(p.Form[name]) == 0 || slices.Contains(p.Form[name], value) }
	return func(g *rules.Group, r rules.Rule) bool {
		return among("rule_group[]", g.Name) && among("file[]", g.File) && among("rule_name[]", r.Name) &&
			(kind == "" || r.Alerting == (kind == "alert")) && selected(r.Labels)
	}
}

// readLabelFilter matches with our own patterns, which stop when the caller leaves, and not with Prometheus's.
func readLabelFilter(p *params) func(labels.Labels) bool {
	selectors, err := promparse.Selectors(p.expressions("match[]"))
	var budget regex.Budget
	patterns := map[*labels.Matcher]regex.Matcher{}
	for _, m := range slices.Concat(selectors...) {
		if err == nil && (m.Type == labels.MatchRegexp || m.Type == labels.MatchNotRegexp) {
			patterns[m], err = budget.Compile(m.Value)
		}
	}
	if err != nil {
		p.reject("match[]", "%w", err)
		selectors = nil
	}
	return func(set labels.Labels) bool {
		fails := func(m *labels.Matcher) bool {
			if pattern := patterns[m]; pattern != nil {
				return p.Context().Err() != nil || pattern(p.Context(), set.Get(m.Name)) != (m.Type == labels.MatchRegexp)
			}
			return !m.Matches(set.Get(m.Name))
		}
		return len(selectors) == 0 || slices.ContainsFunc(selectors, func(all []*labels.Matcher) bool { return !slices.ContainsFunc(all, fails) })
	}
}

// readGroupPage returns the most groups to list, and the groups from the page's first on.
func readGroupPage(p *params, groups []*rules.Group) (limit int, rest []*rules.Group) {
	text, token := p.Form.Get("group_limit"), p.Form.Get("group_next_token")
	if text == "" {
		if token != "" {
			p.reject("group_next_token", "group_limit needs to be present in order to paginate over the groups")
		}
		return len(groups), groups
	}
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 1 {
		p.reject("group_limit", "%.100q is not a whole number from 1 up", text)
	}
	first := slices.IndexFunc(groups, func(g *rules.Group) bool { return token == "" || groupToken(g) == token })
	if first < 0 && token != "" {
		p.reject("group_next_token", "no group has the token %.100q; the rules may have changed, so start again", token)
	}
	return limit, groups[max(first, 0):]
}

func groupToken(g *rules.Group) string {
	sum := sha256.Sum256([]byte(g.File + ";" + g.Name))
	return hex.EncodeToString(sum[:])
}

// member writes one that is not its object's first.
func (e *encoder) member(name string, value any) {
	e.raw(`,"` + name + `":`)
	e.marshalled(value)
}

func (e *encoder) group(g *rules.Group, withAlerts bool) {
	e.raw(`{"name":`)
	e.marshalled(g.Name)
	e.member("file", g.File)
	e.raw(`,"rules":`)
	e.list(len(g.Rules), func(i int) { e.rule(g.Rules[i], g.EvaluatedAt, withAlerts) })
	e.member("interval", g.Interval.Seconds())
	e.member("limit", g.Limit)
	e.member("evaluationTime", g.Took.Seconds())
	e.member("lastEvaluation", g.EvaluatedAt)
	e.raw("}")
}

func (e *encoder) rule(r rules.Rule, evaluated time.Time, withAlerts bool) {
	health, state := "ok", "inactive"
	switch {
	case evaluated.IsZero():
		health, state = "unknown", "unknown"
	case slices.ContainsFunc(r.Alerts, rules.Alert.Firing):
		state = "firing"
	case len(r.Alerts) > 0:
		state = "pending"
	}
	e.raw(`{"name":`)
	e.marshalled(r.Name)
	e.member("query", r.Query)
	e.member("labels", r.Labels)
	if r.Error != "" {
		health = "err"
		e.member("lastError", r.Error)
	}
	e.member("health", health)
	e.member("evaluationTime", r.Took.Seconds())
	e.member("lastEvaluation", evaluated)
	if !r.Alerting {
		e.raw(`,"type":"recording"}`)
		return
	}
	e.member("state", state)
	e.member("duration", r.For.Seconds())
	e.member("keepFiringFor", r.KeepFiringFor.Seconds())
	e.member("annotations", r.Annotations)
	e.raw(`,"alerts":`)
	if withAlerts {
		e.list(len(r.Alerts), func(i int) { e.alert(r.Alerts[i]) })
	} else {
		e.raw("null")
	}
	e.raw(`,"type":"alerting"}`)
}

func (e *encoder) alert(a rules.Alert) {
	e.raw(`{"labels":`)
	e.marshalled(a.Labels)
	e.member("annotations", a.Annotations)
	e.member("state", a.State())
	e.member("activeAt", a.ActiveAt)
	if !a.KeepFiringSince.IsZero() {
		e.member("keepFiringSince", a.KeepFiringSince)
	}
	e.member("value", a.Value)
	e.raw("}")
}
