// Command redoubt keeps time series in Redis or Valkey. Run it with --help.
package main

import (
	"os"
	_ "time/tzdata" // So that --tz works on a host with no zone database.

	"github.com/redoubt/redoubt/internal/front/cli"
)

func main() { os.Exit(cli.Main()) }
