package doctor_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/doctor"
)

// The server here has an AOF and no replica.
func ExampleExamine() {
	options, err := redis.ParseURL(os.Getenv("REDIS_URL"))
	if err != nil {
		log.Fatal(err)
	}
	report, err := doctor.Examine(context.Background(), redis.NewClient(options), doctor.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("A lost machine loses:", report.Risks.LostMachine.Summary)
	for _, finding := range report.Findings {
		if finding.Check == "replicas" {
			fmt.Printf("%s. %s\n", finding.Summary, finding.Fix)
		}
	}
	// Output:
	// A lost machine loses: Everything that is not in a backup elsewhere
	// A primary has no replica. Add one on another machine, or keep backups off this one.
}

func ExampleExamine_sentinel() {
	sentinel := &redis.FailoverOptions{MasterName: "mymaster", SentinelAddrs: []string{"localhost:26379"}}
	report, err := doctor.Examine(context.Background(), redis.NewFailoverClient(sentinel), doctor.Options{Sentinel: sentinel, Quick: true})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("Failover:", report.Risks.Failover.Summary)
}
