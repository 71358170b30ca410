package series

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/series/adopt"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/point"
)

// AdoptOptions say which keys [Store.Adopt] reads, and how.
type AdoptOptions struct {
	// Pattern picks keys and takes them apart, as in ts:{name}:{id}:*. {name} is
	// the series' name, {time} the key's time, any other {word} a label, and * is
	// ignored. A name or label holds no colon unless written as {word...}. A
	// backslash makes the next character literal.
	Pattern string
	// Origin holds the keys. The default is the DB's own client.
	Origin redis.UniversalClient
	Format KeyFormat
	CopyOptions
}

// KeyFormat settles what keys leave open. The zero value suits most.
type KeyFormat struct {
	// Name names the series where the pattern has no {name}. The default is a
	// RedisTimeSeries key's __name__ label, or else the pattern's literal words.
	Name string `query:"name" value:"name" doc:"The series' name, where the pattern has no {name}"`
	// TimeUnit is that of points' Unix times: s, ms, us or ns. By default it follows
	// from their size, and a time before 1990 or over a year ahead is an error.
	TimeUnit string `query:"time-unit" value:"unit" doc:"The unit of points' Unix times: s, ms, us or ns"`
	// KeyTime is how {time} is written: a unit as above, a layout such as %Y%m%d,
	// or a length such as 1h where it numbers the buckets since 1970.
	KeyTime string `query:"key-time" value:"format" doc:"How {time} is written: a unit, a layout such as %Y%m%d, or 1h if it counts hours since 1970"`
	// OffsetUnit, if set, makes a hash's fields offsets from its key's {time}.
	OffsetUnit time.Duration
	// Zone is that of dates with no offset. The default is UTC.
	Zone *time.Location
	// TimeField is the field that holds a stream entry's time, if its id does not.
	TimeField string `query:"time-field" value:"field" doc:"The stream field that holds the time"`
	// ValueFields are the stream fields that become series, by default all that
	// have no other role. Each is called name_field, or name if it is "value".
	ValueFields []string `query:"value-field,explode" value:"field" doc:"A stream field that becomes a series; repeatable"`
	LabelFields []string `query:"label-field,explode" value:"field" doc:"A stream field that becomes a label; repeatable"`
}

// AdoptReport is what [Store.Adopt] found and did.
type AdoptReport struct {
	CopyReport
	// Keys counts those that fit the pattern.
	Keys int64
	// Unreadable is the keys, or items of them, that gave no point.
	Unreadable []Omission
	// Ignored is the keys that only resemble the pattern, and Redoubt's own.
	Ignored []Omission
}

// Omission is all that was left out for one reason.
type Omission struct {
	Reason  string `json:"reason"`
	Count   int64  `json:"count"`
	Example string `json:"example"`
}

// Complete reports whether everything was readable and is now in the store.
func (r AdoptReport) Complete() bool { return len(r.Unreadable) == 0 && r.CopyReport.Complete() }

// Adopt copies into the store the points of keys that another program wrote:
// Strings that end in a time, sorted sets, hashes, streams and RedisTimeSeries
// keys. It never changes them. A keyed store takes RedisTimeSeries keys under their own
// names, with their labels, settings, rules and expiry, and the keys that those rules lead to.
//
// It writes only what the store lacks, and checks it. So calling it again resumes
// or catches up, under any duplicate policy, but two calls must not overlap. It
// reads all keys before it writes; past some 150,000 points it sorts them in a
// temporary file, at 37 bytes each. With an error, the report says how far it got.
func (s *Store) Adopt(ctx context.Context, options AdoptOptions) (report AdoptReport, err error) {
	settings, err := s.settings(ctx, emptyIfAbsent)
	if err != nil {
		return report, err
	}
	c, err := s.db.newCopier(s, settings, options.CopyOptions)
	if err != nil {
		return report, err
	}
	source := adopt.Source{
		Client: s.db.peer.Client, Pattern: options.Pattern, Format: adopt.Format(options.Format),
		OwnPrefix: s.db.peer.Prefix + ":", Span: c.span, Pacer: c.pacer, Keyed: settings.Keyed, Now: c.now,
		Progress: func(keys int64) { c.progress.Keys = keys; c.announce() },
	}
	if options.Origin != nil {
		source.Client = &redisx.Client{Redis: options.Origin, Patience: s.db.peer.Client.Patience}
	}
	spool := adopt.NewSpool()
	defer spool.Close()
	survey, err := source.Read(ctx, spool)
	report = AdoptReport{Keys: survey.Keys, Unreadable: omissions(survey.Unreadable), Ignored: omissions(survey.Ignored)}
	if err != nil {
		return report, err
	}
	if !options.DryRun {
		// A default store that cannot be created is no copy begun.
		if err := s.use(ctx, createIfAbsent, func(*instance) error { return nil }); err != nil {
			return report, err
		}
	}
	report.CopyReport, err = c.run(ctx, "adopt "+options.Pattern, spool.Len(), func() error {
		if err := c.addKeys(ctx, survey.Whole); err != nil {
			return err
		}
		return spool.Each(func(id labels.ID, p point.Point) error { return c.add(ctx, ID(id), p) })
	})
	report.SourceBytes = survey.Bytes
	return report, err
}

func omissions(found []adopt.Omission) (all []Omission) {
	for _, o := range found {
		all = append(all, Omission(o))
	}
	return all
}
