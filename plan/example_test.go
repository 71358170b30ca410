package plan_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/plan"
)

func ExampleSeries() {
	sensors := plan.SeriesWorkload{Series: 1000, Interval: time.Second, Retention: 7 * 24 * time.Hour, Values: plan.Smooth}
	f, err := plan.Series(sensors, plan.Hosting{Price: 12})
	if err != nil {
		log.Fatal(err)
	}
	for _, name := range []string{"packed", "zset"} {
		c := f.Candidate(name)
		fmt.Printf("%s: %.1f GB on %d nodes\n", name, c.DataBytes/1e9, c.Nodes)
	}
	fmt.Println(f.Recommendation.Command)
	// Output:
	// packed: 0.2 GB on 2 nodes
	// zset: 47.9 GB on 8 nodes
	// redoubt series create metrics --layout packed --retention 7d
}

func ExampleGraph() {
	f, err := plan.Graph(plan.GraphWorkload{Users: 100e6, Follows: 200, Active: 0.1}, plan.Hosting{NodeBytes: 64 << 30})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(f.Recommendation.Summary)
	fmt.Println(f.Recommendation.Command)
	// Output:
	// SQL as the authority, with active users in Redis
	// redoubt graph create follows --authority sql
}

func ExampleBlocklist() {
	f, err := plan.Blocklist(plan.BlocklistWorkload{Entries: 5e6, HighestID: 80e6}, plan.Hosting{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(f.Recommendation.Command)
	// Output: redoubt block create bans --structure bitmap --authority redis
}

func ExampleMeasureSeries() {
	client := redis.NewClient(&redis.Options{Addr: "localhost:6379", ContextTimeoutEnabled: true})
	file, err := os.Open("readings.csv")
	if err != nil {
		log.Fatal(err)
	}
	sensors := plan.SeriesWorkload{Series: 1000, Interval: time.Second, Retention: 7 * 24 * time.Hour}
	f, err := plan.MeasureSeries(context.Background(), client, sensors, plan.Hosting{}, plan.Sampling{File: file, FileName: file.Name()})
	file.Close()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.2f bytes a point\n", f.Candidate("packed").SettledBytes/f.Items)
}

func ExampleChoose() {
	for _, size := range []float64{2e9, 400e9} {
		choice, err := plan.Choose(plan.Situation{Preset: "carts", Bytes: size}, plan.Hosting{})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(choice.Summary)
	}
	// Output:
	// Redis alone
	// a hot/cold split
}
