package cli

import (
	"io"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/api/planapi"
	"github.com/redoubt/redoubt/internal/front/server"
	"github.com/redoubt/redoubt/plan"
)

func (a *app) planner(client redis.UniversalClient) server.Planner {
	return server.Planner{Redis: client, Prefix: a.settings.prefix}
}

func (a *app) planCommand() *cobra.Command {
	return group("plan", "Work out what data will cost in Redis, and whether it belongs there", `
redoubt plan series --series 1000 --interval 1s --retention 7d
redoubt plan graph --users 100M --follows 200
redoubt plan blocklist --entries 1M --measure feed.txt
redoubt plan choose`,
		forecastCommand[planapi.Series](a, "series", "Compare the layouts for a time-series workload", `
redoubt plan series --series 1000 --interval 1s --retention 7d
redoubt plan series --series 50k --interval 10s --retention 1y --reach 2d --rollup 1h:forever --price 12
redoubt plan series --series 1000 --interval 1s --retention 7d --measure readings.csv`),
		forecastCommand[planapi.Graph](a, "graph", "Compare the authorities for a follow graph", `
redoubt plan graph --users 100M --follows 200 --active 10%
redoubt plan graph --users 2M --follows 80 --node-size 8GiB --measure edges.csv`),
		forecastCommand[planapi.Blocklist](a, "blocklist", "Compare the structures and authorities for a blocklist", `
redoubt plan blocklist --entries 1M
redoubt plan blocklist --entries 5M --kind user --highest-id 80M --durable
redoubt plan blocklist --entries 20M --measure feed.txt`),
		a.chooseCommand())
}

func forecastCommand[W planapi.Workload[Options], Options any](a *app, name, short, examples string) *cobra.Command {
	cmd := command(name+" [FILE]", short, examples, one("FILE", optional))
	cmd.Long = cmd.Short + `.

By itself this is arithmetic, and needs no server. With --measure it loads a
sample into scratch keys, weighs and removes them, and corrects the forecast.
The sample is generated unless there is a FILE, which implies --measure and may
be anything that import reads, or - for standard input.`
	var workload W
	var options Options
	flags, sampleFlags := cmd.Flags(), pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SortFlags, sampleFlags.SortFlags = false, false
	addFlags(flags, &workload)
	measure := flags.Bool("measure", false, "weigh a sample on the server")
	addFlags(sampleFlags, &options)
	flags.AddFlagSet(sampleFlags)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var f plan.Forecast
		if *measure || len(args) > 0 {
			f, err = a.inLab(cmd, args, func(lab planapi.Lab) (plan.Forecast, error) {
				return workload.Measure(cmd.Context(), a.settings.prefix, options, lab)
			})
		} else {
			f, err = workload.Forecast(a.settings.prefix)
			sampleFlags.VisitAll(func(flag *pflag.Flag) {
				if flag.Changed {
					err = fault.Invalidf("--%s is about a sample; add --measure, or leave it out", flag.Name)
				}
			})
		}
		return show(a, f, err, func() { a.printForecast(f) })
	}
	return cmd
}

// inLab calls measure with the file in paths, if there is one.
func (a *app) inLab(cmd *cobra.Command, paths []string, measure func(planapi.Lab) (plan.Forecast, error)) (plan.Forecast, error) {
	if _, err := totalSize(paths); err != nil {
		return plan.Forecast{}, err
	}
	progress := a.newProgress()
	defer progress.finish()
	lab := planapi.Lab{
		Connect:  func(use func(redis.UniversalClient) error) error { return a.withRedis(cmd.Context(), use) },
		Progress: func(name string, done, total int) { progress.report("Weighing "+name, int64(done), int64(total)) },
	}
	if len(paths) > 0 {
		file := a.openInput(cmd.Context(), paths[0], io.Discard)
		defer file.Close()
		lab.File = file
		if paths[0] != standardInput {
			lab.FileName = paths[0]
		}
	}
	return measure(lab)
}
