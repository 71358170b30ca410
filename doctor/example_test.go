package doctor_test

import (
	"context"
	"fmt"
	"log"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/doctor"
)

func ExampleExamine() {
	client := redis.NewClient(&redis.Options{Addr: "localhost:6379"})
	report, err := doctor.Examine(context.Background(), client, doctor.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("A power cut loses:", report.Risks.PowerCut.Summary)
	for _, finding := range report.Findings {
		fmt.Println(finding.Severity, finding.Summary, finding.Evidence, finding.Fix)
	}
}

func ExampleExamine_sentinel() {
	sentinel := &redis.FailoverOptions{MasterName: "mymaster", SentinelAddrs: []string{"localhost:26379"}}
	report, err := doctor.Examine(context.Background(), redis.NewFailoverClient(sentinel), doctor.Options{Sentinel: sentinel, Quick: true})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("Failover:", report.Risks.Failover.Summary)
}
