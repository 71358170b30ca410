package rules_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/template"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

const hotFails = `started rule_failed store default: rule Hot of group "g" fails: `

func TestARuleThatTimesOutKeepsItsAlertsAndLetsTheNextRun(t *testing.T) {
	s := start(t)
	v := s.serve(group(hot, `{record: copy, expr: temp}`))
	s.minutes(1, warm)
	s.timeout = 100 * time.Millisecond
	s.restart(v)
	s.duringQuery.Store(new(func(ctx context.Context) { <-ctx.Done() }))
	s.minutes(1, cool)
	s.expectAlerts("firing Hot A")
	s.expectEvents(hotStarted, hotFails+"the query timed out")
	if n := s.queries.Load(); n != 4 {
		t.Errorf("two evaluations of two rules took %d queries", n)
	}
}

func TestARuleThatIsRefusedMemoryKeepsItsAlerts(t *testing.T) {
	s := start(t)
	v := s.serve(group(hot))
	s.minutes(1, warm)
	s.memory, s.timeout = budget.New(256<<10, 1), time.Second
	v = s.restart(v)
	_, request := s.memory.Open(t.Context())
	s.check(request.Hold(256 << 10))
	s.minutes(1, cool)
	s.expectAlerts("firing Hot A")
	s.expectEvents(hotStarted, hotFails+"other requests hold the memory")
	request.Close()

	s.timeout = 0
	v = s.restart(v)
	s.minutes(1, warm)
	s.expectEvents("ended rule_failed")
	s.edit(v, annotated(`{{ printf "%500000d" 1 }}`))
	s.minutes(1, warm)
	s.expectAlerts("firing Hot A")
	s.expectEvents(hotFails + "the request needs more than")
	if held := s.memory.Held(); held != 0 {
		t.Errorf("the rule still holds %d bytes", held)
	}
}

func annotated(text string) string {
	return group(fmt.Sprintf(`{alert: Hot, expr: temp > 30, annotations: {summary: %q}}`, text))
}

func (s *site) summary(v *server) string {
	return must(v.Groups(s.Context(), series.DefaultStore))[0].Rules[0].Alerts[0].Annotations.Get("summary")
}

func TestBoundsChangeNoTemplatesText(t *testing.T) {
	s := start(t)
	v := s.serve(group(hot))
	for _, text := range []string{
		"{ {{- $value }} \"é\"\n\t`{{/* a comment */}}{{ $labels.absent }}{{ (args).absent }}{{ $labels }}{{ 'a' }}{{ 1e3 }}",
		`{{ $n := 0 }}{{ range $i, $v := args 1 2 3 }}{{ if eq $v 1 }}{{ continue }}{{ else if eq $v 3 }}{{ break }}{{ end }}{{ $n = $v }}{{ $i }}{{ end }}{{ $n }}`,
		`{{ define "a" }}<{{ . }}>{{ end }}{{ template "a" $value }}{{ template "a" }}{{ block "b" 2 }}{{ . }}{{ end }}{{ range args }}a{{ else }}b{{ end }}`,
		`{{ with $x := toTime $value }}{{ $x }} {{ .Year }}{{ end }}{{ with 0 }}a{{ else with "b" }}{{ . }}{{ end }}{{ range 2 }}{{ . | humanize | safeHtml }}{{ end }}`,
		`{{ $labels.absent | or "none" }}{{ and 0 1 }}{{ if or (args).absent false }}a{{ end }}{{ $value | toDuration }}`,
	} {
		s.advance(time.Second)
		s.edit(v, annotated(text))
		s.minutes(1, warm)
		data := template.AlertTemplateData(map[string]string{"__name__": "temp", "room": "A"}, nil, "", promql.Sample{F: 35})
		want := must(template.NewTemplateExpander(t.Context(), "{{$labels := .Labels}}{{$value := .Value}}"+text, "t", data, 0, nil, nil, nil).Expand())
		if got := s.summary(v); got != want {
			t.Errorf("%s gave %q, want %q", text, got, want)
		}
	}
}

func TestARunawayTemplateStops(t *testing.T) {
	s := start(t)
	v := s.serve(group(hot))
	for text, want := range map[string]string{
		`{{ range 9999999999 }}` + strings.Repeat("text", 1000) + `{{ end }}`:         "longer than 1 MiB",
		`{{ $x := "a" }}{{ range 99 }}{{ $x = print $x $x }}{{ end }}`:                "longer than 1 MiB",
		`{{ define "a" }}{{ template "a" print . . }}{{ end }}{{ template "a" "b" }}`: "longer than 1 MiB",
		`{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}`:               "nested over 100 deep",
	} {
		s.advance(time.Second)
		s.edit(v, annotated(text))
		s.minutes(1, warm)
		if got := s.summary(v); !strings.Contains(got, want) {
			t.Errorf("%.80s gave %.300q, want %q", text, got, want)
		}
	}
	s.timeout = time.Second
	s.edit(s.restart(v), annotated(`{{ range 999999999999 }}{{ end }}`))
	s.minutes(1, warm)
	s.expectAlerts("firing Hot A")
	s.expectEvents(hotStarted, hotFails+"the templates of 1 alerts took over")
}

func TestAGroupWhoseStateIsNeverStoredIsAnAlert(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	s := startOn(t, client)
	s.serve(group(hot))
	s.check(client.Do(t.Context(), "acl", "setuser", "default", "-set").Err())
	s.round()
	s.expectEvents(`started rule_failed store default: group "g" cannot be evaluated`)
}
