package pointfile

import (
	"regexp"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/files/table"
	"github.com/redoubt/redoubt/internal/series/labels"
)

const homeAssistantTime = "last_changed"

// recognizeExport gives the columns their roles if the header is that of a known export.
// InfluxDB's columns come with theirs.
func (t *tableReader) recognizeExport() {
	named := map[string]*column{}
	for _, c := range t.columns {
		if !c.unnamed {
			named[strings.ToLower(c.name)] = c
		}
	}
	switch {
	case t.source.influx != nil:
		t.out.notef("the file is a CSV export of InfluxDB, whose series are named measurement_field")
	case named["entity_id"] != nil && named["state"] != nil && named[homeAssistantTime] != nil:
		t.out.notef("the file is a history from Home Assistant")
		named["state"].role, named["state"].skipsText = givesValues, true
		if action := named["hvac_action"]; action != nil {
			action.ignore(whyIgnored[remarks])
		}
	case named["agency_cd"] != nil && named["site_no"] != nil:
		t.out.notef("the file is a table from the USGS")
		for _, c := range t.columns {
			if strings.HasSuffix(c.name, "_cd") && table.StartsWithDigit(c.name) {
				c.ignore(whyIgnored[remarks]) // It says whether the reading beside it is approved.
			}
		}
	case t.listsSeries(named):
		for _, c := range t.columns {
			c.ignore("not part of an export")
		}
		t.series = named[exportSeries]
		t.series.role, named[exportValue].role = givesSeries, givesValues
	}
}

// listsSeries holds for our own export, and for Grafana's with the series as rows. With further
// columns the series must have labels, since series is also a common name for a label's column.
func (t *tableReader) listsSeries(named map[string]*column) bool {
	series := named[exportSeries]
	if series == nil || named[exportTime] == nil || named[exportValue] == nil {
		return false
	}
	return len(named) == 3 || slices.ContainsFunc(t.source.sample, func(row record) bool { return strings.HasSuffix(series.cell(row), `"}`) })
}

// influxLegend is how Grafana names the series of an InfluxQL query: cpu.mean {host: a, region: west}.
var influxLegend = regexp.MustCompile(`^(.*\S) \{ ?([^{}:,]+: .*?) ?\}$`)

// parseSeries reads a series as we write it, or a legend from Grafana, which may be any text.
func parseSeries(cell string) (labels.ID, error) {
	id, err := labels.Parse(cell)
	if err == nil || cell == "" {
		return id, err
	}
	// A PromQL expression's result has labels and no name.
	if strings.HasPrefix(cell, "{") {
		if id, err := labels.Parse(exportValue + cell); err == nil {
			return id, nil
		}
	}
	if strings.Contains(cell, `="`) && !strings.Contains(cell, "(") {
		return id, err // It is a series that has been damaged, not a query or a title.
	}
	legend := influxLegend.FindStringSubmatch(cell)
	if legend == nil {
		return labels.New(cell, nil)
	}
	tags := map[string]string{}
	for pair := range strings.SplitSeq(legend[2], ", ") {
		tag, value, found := strings.Cut(pair, ":")
		if _, twice := tags[tag]; twice || !found {
			return labels.New(cell, nil)
		}
		tags[tag] = strings.TrimSpace(value)
	}
	return labels.New(legend[1], tags)
}

// hasTickerRow holds for the header that yfinance writes, whose second row has each column's ticker.
func hasTickerRow(c table.Columns) bool {
	return c.Name(0) == "Price" && len(c.Sample) > 0 && table.Cell(c.Sample[0], 0) == "Ticker"
}

// rdbFormat matches the width and type that the USGS gives below each column's name.
var rdbFormat = regexp.MustCompile(`^\d+[sdn]$`)

// switchStates are the values of Home Assistant's binary sensors.
var switchStates = map[string]string{"on": "1", "off": "0"}
