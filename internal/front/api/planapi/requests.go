package planapi

import (
	"context"
	"strings"
	"time"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/plan"
	"github.com/redoubt/redoubt/series"
)

// Series asks for [plan.Series].
type Series struct {
	Series       string   `query:"series" value:"N" example:"1000" doc:"How many series there are; required"`
	Interval     string   `query:"interval" value:"period" example:"1s" doc:"The time between a series' points; required"`
	Retention    string   `query:"retention" value:"period" example:"7d" doc:"How long points are kept (default forever)"`
	Reach        string   `query:"reach" value:"period" doc:"How far back everyday queries read points (default: all the way)"`
	Rollups      []string `query:"rollup,explode" value:"STEP:KEEP" doc:"A tier of summaries, such as 1m:30d or 1h:forever; repeatable"`
	ColdAfter    string   `query:"cold-after" value:"period" doc:"The age at which points move to an object store"`
	Horizon      string   `query:"horizon" value:"period" doc:"How far ahead to plan for what is kept for ever (default 1y)"`
	Values       string   `query:"values" value:"kind" doc:"How well the values compress: smooth, typical (default) or random"`
	Consumers    bool     `query:"consumers" doc:"Others follow the points as they arrive"`
	PlainReaders bool     `query:"plain-readers" doc:"Others must read the points with plain Redis commands"`
	Analysis     bool     `query:"analysis" doc:"Queries scan or join large parts of the history"`
	Name         string   `query:"name" value:"name" doc:"The store's name in the create command (default metrics)"`
	Hosting
	ColdPrice string `query:"cold-price" value:"sum" doc:"What a GB in the object store costs a month (default 0.025)"`
}

// SeriesSample says how to measure series.
type SeriesSample struct {
	Measuring
	api.PointFile
}

// lifetime is zero for what is kept for ever.
func lifetime(r *reader, flag, text string) time.Duration {
	if w := word[string](text); w == "forever" || w == "off" || w == "none" {
		return 0
	}
	return read(r, flag, text, amount.ParsePeriod)
}

func (q Series) estimator(prefix string) *estimator[plan.SeriesWorkload] {
	e := &estimator[plan.SeriesWorkload]{forecast: plan.Series, measure: plan.MeasureSeries}
	r := &e.reader
	e.workload = plan.SeriesWorkload{
		Name: q.Name, Series: read(r, "series", q.Series, amount.ParseCount), Interval: read(r, "interval", q.Interval, amount.ParsePeriod),
		Retention: lifetime(r, "retention", q.Retention), Reach: lifetime(r, "reach", q.Reach), ColdAfter: lifetime(r, "cold-after", q.ColdAfter),
		Horizon: read(r, "horizon", q.Horizon, amount.ParsePeriod), Values: word[plan.Values](q.Values),
		Consumers: q.Consumers, PlainReaders: q.PlainReaders, Analysis: q.Analysis,
	}
	for _, tier := range q.Rollups {
		step, keep, _ := strings.Cut(tier, ":")
		if step == "" || keep == "" || keep == "off" {
			r.fail("rollup", fault.Invalidf("write %.40q as STEP:KEEP, such as 1m:30d or 1h:forever", tier))
		}
		e.workload.Rollups = append(e.workload.Rollups, series.Rollup{Step: read(r, "rollup", step, amount.ParseWidth), Keep: lifetime(r, "rollup", keep)})
	}
	e.hosting = q.read(r, prefix)
	e.hosting.ColdPrice = read(r, "cold-price", q.ColdPrice, amount.ParseNumber)
	return e
}

// Forecast implements [Workload].
func (q Series) Forecast(prefix string) (plan.Forecast, error) {
	return q.estimator(prefix).calculate()
}

// Measure implements [Workload].
func (q Series) Measure(ctx context.Context, prefix string, s SeriesSample, lab Lab) (plan.Forecast, error) {
	o, err := s.Options()
	if err != nil {
		return plan.Forecast{}, err
	}
	sampling := plan.Sampling{
		Format: o.Format, Labels: o.Labels, TimeColumn: o.TimeColumn, TimeFormat: o.TimeFormat, Zone: o.Zone,
		Decimal: o.Decimal, LabelColumns: o.LabelColumns, ValueColumns: o.ValueColumns,
	}
	return q.estimator(prefix).weigh(ctx, s.Measuring, sampling, lab)
}

// Graph asks for [plan.Graph].
type Graph struct {
	Users   string `query:"users" value:"N" example:"100M" doc:"How many users there are; required"`
	Follows string `query:"follows" value:"N" example:"200" doc:"How many accounts a user follows on average; required"`
	Active  string `query:"active" value:"share" doc:"The users whose lists are read in a day (default 20%)"`
	IDs     string `query:"ids" value:"form" doc:"What users' ids are like: serial, 64-bit (default) or uuid"`
	Durable bool   `query:"durable" doc:"No follow may be lost, even with all of Redis"`
	Name    string `query:"name" value:"name" doc:"The graph's name in the create command (default follows)"`
	Hosting
}

// GraphSample says how to measure a graph.
type GraphSample struct {
	Measuring
	graph.FileOptions
	api.TimeZone
}

func (q Graph) estimator(prefix string) *estimator[plan.GraphWorkload] {
	e := &estimator[plan.GraphWorkload]{forecast: plan.Graph, measure: plan.MeasureGraph}
	r := &e.reader
	e.workload = plan.GraphWorkload{
		Name: q.Name, Users: read(r, "users", q.Users, amount.ParseCount), Follows: read(r, "follows", q.Follows, amount.ParseNumber),
		Active: read(r, "active", q.Active, amount.ParseShare), IDs: word[plan.IDs](q.IDs), Durable: q.Durable,
	}
	e.hosting = q.read(r, prefix)
	return e
}

// Forecast implements [Workload].
func (q Graph) Forecast(prefix string) (plan.Forecast, error) { return q.estimator(prefix).calculate() }

// Measure implements [Workload].
func (q Graph) Measure(ctx context.Context, prefix string, s GraphSample, lab Lab) (plan.Forecast, error) {
	zone, err := api.ParseZone(s.TZ)
	if err != nil {
		return plan.Forecast{}, err
	}
	sampling := plan.Sampling{
		FollowerColumn: s.FollowerColumn, FolloweeColumn: s.FolloweeColumn, ActionColumn: s.ActionColumn, Header: word[string](s.Header),
		Follower: s.Follower, TimeColumn: s.TimeColumn, TimeFormat: s.TimeFormat, Zone: zone,
	}
	return q.estimator(prefix).weigh(ctx, s.Measuring, sampling, lab)
}

// Blocklist asks for [plan.Blocklist].
type Blocklist struct {
	Entries   string `query:"entries" value:"N" example:"1M" doc:"How many bans there are; required"`
	Kind      string `query:"kind" value:"kind" doc:"What is banned: ipv4 (default), ipv6, user or device"`
	HighestID string `query:"highest-id" value:"N" doc:"For users who are numbered from 1, the highest id of any"`
	Expiring  bool   `query:"expiring" doc:"Bans run out"`
	Singly    bool   `query:"singly" doc:"Bans are made one at a time, and not imported"`
	Durable   bool   `query:"durable" doc:"No ban may be lost, or every change must stay in an audit log"`
	Name      string `query:"name" value:"name" doc:"The list's name in the create command (default bans)"`
	Hosting
}

// BlocklistSample says how to measure a list.
type BlocklistSample struct {
	Measuring
	Column string `query:"column" value:"column" doc:"Where the file has the values, by name or number from 1"`
	api.TimeZone
}

func (q Blocklist) estimator(prefix string) *estimator[plan.BlocklistWorkload] {
	e := &estimator[plan.BlocklistWorkload]{forecast: plan.Blocklist, measure: plan.MeasureBlocklist}
	r := &e.reader
	e.workload = plan.BlocklistWorkload{
		Name: q.Name, Entries: read(r, "entries", q.Entries, amount.ParseCount), Kind: word[plan.EntryKind](q.Kind),
		HighestID: read(r, "highest-id", q.HighestID, amount.ParseCount), Expiring: q.Expiring, Singly: q.Singly, Durable: q.Durable,
	}
	if e.workload.Kind == "ip" { // As the block commands call it.
		e.workload.Kind = plan.IPv4
	}
	e.hosting = q.read(r, prefix)
	return e
}

// Forecast implements [Workload].
func (q Blocklist) Forecast(prefix string) (plan.Forecast, error) {
	return q.estimator(prefix).calculate()
}

// Measure implements [Workload].
func (q Blocklist) Measure(ctx context.Context, prefix string, s BlocklistSample, lab Lab) (plan.Forecast, error) {
	zone, err := api.ParseZone(s.TZ)
	if err != nil {
		return plan.Forecast{}, err
	}
	return q.estimator(prefix).weigh(ctx, s.Measuring, plan.Sampling{Column: s.Column, Zone: zone}, lab)
}
