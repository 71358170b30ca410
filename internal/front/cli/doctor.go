package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/doctor"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/connect/redisurl"
	"github.com/redoubt/redoubt/internal/front/server"
)

func (a *app) doctorCommand() *cobra.Command {
	cmd := command("doctor", "Audit any Redis or Valkey: what a failure would lose, and what to fix", `
redoubt doctor --redis redis://127.0.0.1:6379
redoubt doctor --redis redis+sentinel://10.0.0.1,10.0.0.2/mymaster --quick
redoubt doctor --fail-on warning --ignore placement --json`, cobra.NoArgs)
	cmd.Long = cmd.Short + `.

It only reads, and visits every primary, replica and Sentinel. A check that lacks
a fact is unknown, and for --fail-on counts as the worst that it could have found.`
	var (
		options doctor.Options
		bar     doctorBar
	)
	flags := cmd.Flags()
	flags.BoolVar(&options.Quick, "quick", false, "leave out the scan of keys")
	flags.IntVar(&options.MaxKeys, "max-keys", doctor.DefaultMaxKeys, "scan about this many keys at most")
	flags.IntVar(&options.Rate, "rate", doctor.DefaultRate, "scan at most this many keys a second")
	flags.StringVar(&bar.failOn, "fail-on", string(doctor.Critical), "exit with 2 at a finding of this `severity` or worse: critical, warning, note or never")
	flags.BoolVar(&bar.allowUnknown, "allow-unknown", false, "do not fail for checks that are unknown")
	flags.StringSliceVar(&bar.ignored, "ignore", nil, "do not fail for this `check`; repeatable")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !slices.Contains(thresholds, bar.failOn) {
			return fault.Invalidf("--fail-on %.40q is not critical, warning, note or never", bar.failOn)
		} else if options.MaxKeys < 1 || options.Rate < 1 {
			return fault.Invalidf("--max-keys and --rate must be 1 or more; to scan no keys, give --quick")
		}
		if a.settings.allowEviction {
			bar.ignored = append(bar.ignored, "eviction-policy")
		}
		report, err := a.examine(cmd.Context(), options)
		err = show(a, report, err, func() { a.printDoctorReport(report) })
		if err != nil {
			return err
		}
		_ = a.out.Flush() // The verdict follows the report. Run reports the error.
		return bar.judge(report)
	}
	return cmd
}

func (a *app) examine(ctx context.Context, options doctor.Options) (report doctor.Report, err error) {
	progress := a.newProgress(withCount)
	defer progress.finish()
	options.Progress = func(scanned int64) { progress.report("Scanning keys", scanned, unknownTotal) }
	err = a.withRedisURL(ctx, func(url string, _ ...redis.Hook) error {
		client, err := redisurl.OpenToInspect(ctx, url)
		if err != nil {
			return err
		}
		defer client.Close()
		report, err = a.doctor(client)(ctx, options)
		return err
	})
	return report, err
}

// doctor examines the set-up that --redis names, through a client of it.
func (a *app) doctor(client redis.UniversalClient) server.Doctor {
	return func(ctx context.Context, options doctor.Options) (report doctor.Report, err error) {
		options.Prefix = a.settings.prefix
		if options.Sentinel, err = redisurl.Sentinel(a.settings.redis); err != nil {
			return report, err
		}
		return doctor.Examine(ctx, client, options)
	}
}

// thresholds are the values of --fail-on, each stricter than the last.
var thresholds = []string{"never", string(doctor.Critical), string(doctor.Warning), string(doctor.Note)}

// doctorBar is what a report must clear for the exit code to be 0.
type doctorBar struct {
	failOn       string
	allowUnknown bool
	ignored      []string
}

func (b doctorBar) judge(report doctor.Report) error {
	var failed []string
	checks := slices.Concat(report.Passed, report.Skipped)
	for _, f := range report.Findings {
		checks = append(checks, f.Check)
		severity, name := f.Severity, f.Check
		if severity == doctor.Unknown {
			severity, name = f.AtWorst, name+" (unknown)"
		}
		excused := slices.Contains(b.ignored, f.Check) || f.Severity == doctor.Unknown && b.allowUnknown
		if !excused && slices.Index(thresholds, string(severity)) <= slices.Index(thresholds, b.failOn) && !slices.Contains(failed, name) {
			failed = append(failed, name)
		}
	}
	for _, name := range b.ignored {
		if !slices.Contains(checks, name) {
			slices.Sort(checks)
			return fault.Invalidf("--ignore %.40q is not a check; they are %s", name, strings.Join(slices.Compact(checks), ", "))
		}
	}
	if len(failed) > 0 {
		return fault.Invalidf("these checks reach --fail-on %s: %s; fix them, or accept them with --ignore", b.failOn, strings.Join(failed, ", "))
	}
	return nil
}
