package api

import (
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/pointfile"
)

// PointFile is part of every request that reads a file of points. It overrules what
// would be worked out from the file.
type PointFile struct {
	Format     string   `query:"format" doc:"csv, tsv, jsonl or lp"`
	Labels     []string `query:"label,explode" value:"NAME=VALUE" doc:"A label to put on every series, as NAME=VALUE; repeatable"`
	TimeColumn string   `query:"time-column" value:"column" doc:"The time's column, by name or number from 1; date,clock joins two"`
	TimeFormat string   `query:"time-format" doc:"dmy, mdy, s, ms, us, ns, excel, or a strftime or Go layout"`
	TimeZone
	Decimal      string   `query:"decimal" value:"mark" doc:"The decimal mark: point or comma"`
	LabelColumns []string `query:"label-column,explode" value:"column" doc:"A column that becomes a label, or none; repeatable"`
	ValueColumns []string `query:"value-column,explode" value:"column" doc:"A column that becomes a series, where not all numbers should; repeatable"`
}

// Options returns the reader's.
func (o PointFile) Options() (pointfile.Options, error) {
	zone, err := ParseZone(o.TZ)
	options := pointfile.Options{
		Format: o.Format, TimeColumn: o.TimeColumn, TimeFormat: o.TimeFormat,
		Zone: zone, Decimal: o.Decimal, LabelColumns: o.LabelColumns, ValueColumns: o.ValueColumns,
	}
	if o.TZ == "" {
		options.Zone = nil // The reader asks for a zone if the file names one.
	}
	if err == nil {
		options.Labels, err = ParsePairs("--label", "NAME=VALUE", o.Labels)
	}
	return options, err
}

// ParsePairs reads the values of a repeatable flag, which are written as form shows.
func ParsePairs(flag, form string, pairs []string) (map[string]string, error) {
	parsed := map[string]string{}
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, fault.Invalidf("%s %.80q has no value; write it as %s", flag, pair, form)
		}
		if _, twice := parsed[name]; twice {
			return nil, fault.Invalidf("%s gives %.80q twice; keep one", flag, name)
		}
		parsed[name] = value
	}
	return parsed, nil
}
