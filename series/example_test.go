package series_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

func Example() {
	addr, stop := redistest.ForExample() // Such as localhost:6379.
	defer stop()
	ctx := context.Background()

	client := redis.NewClient(&redis.Options{Addr: addr, ContextTimeoutEnabled: true})
	db, err := series.Open(ctx, client, series.Options{})
	if err != nil {
		panic(err)
	}
	defer db.Close()
	store := db.Store(series.DefaultStore)

	temp, err := series.NewID("temp", map[string]string{"room": "A"})
	if err != nil {
		panic(err)
	}
	if err := store.Write(ctx, []series.Sample{{Series: temp, Time: series.At(time.Now()), Value: 21.5}}); err != nil {
		panic(err)
	}
	latest, err := store.Latest(ctx, temp.Selector())
	fmt.Println(latest[0].Series, latest[0].Value, err)
	// Output: temp{room="A"} 21.5 <nil>
}

func ExampleNewID() {
	temp, err := series.NewID("temp", map[string]string{"room": "A", "floor": "2", "note": ""})
	fmt.Println(temp, err)
	// Output: temp{floor="2",room="A"} <nil>
}

func ExampleDB_Create() {
	ctx, db, stop := exampleDB()
	defer stop()

	// A week of points, a month of minutes, and hours for ever.
	const day = 24 * time.Hour
	orPanic(db.Create(ctx, "sensors", series.Settings{
		Retention: 7 * day,
		Rollups:   []series.Rollup{{Step: time.Minute, Keep: 30 * day}, {Step: time.Hour}},
		RateLimit: series.RateLimit{PerSecond: 10, Label: "device"},
	}))
	fmt.Println(orPanic(db.Stores(ctx)))
	// Output: [sensors]
}

func ExampleStore_WriteOnce() {
	ctx, db, stop := exampleDB()
	defer stop()
	store := orPanic(db.Create(ctx, "meters", series.Settings{Duplicates: series.KeepSum}))
	litres, now := orPanic(series.ParseID("litres")), time.Now()
	batch := []series.Sample{
		{Series: litres, Time: series.At(now), Value: 3},
		{Series: litres, Time: series.At(now.Add(time.Hour)), Value: 4},
	}

	for range 2 {
		err := store.WriteOnce(ctx, "gateway-7/upload-1042", batch)
		if partial, ok := errors.AsType[*series.WriteError](err); ok {
			fmt.Println("point", partial.Refused[0].Index, "is refused by the guard", partial.Refused[0].Guard)
		}
	}
	fmt.Println(orPanic(store.Latest(ctx, litres.Selector()))[0].Value)
	// Output:
	// point 1 is refused by the guard ahead
	// point 1 is refused by the guard ahead
	// 3
}

func ExampleStore_Range() {
	ctx, db, stop := exampleDB()
	defer stop()
	store := writeRooms(db)

	query := series.RangeQuery{Selector: orPanic(series.ParseSelector(`temp{room=~"A.*"}`)), Span: series.AllTime(), Limit: 3}
	for {
		page := orPanic(store.Range(ctx, query))
		for _, s := range page.Series {
			fmt.Println(s.Series, len(s.Points))
		}
		query.Cursor = page.Next
		if query.Cursor == "" {
			break
		}
	}
	// Output:
	// temp{floor="1",room="A1"} 2
	// temp{floor="1",room="A2"} 1
	// temp{floor="1",room="A2"} 1
}

func ExampleStore_Aggregate() {
	ctx, db, stop := exampleDB()
	defer stop()
	store := writeRooms(db)

	answer := orPanic(store.Aggregate(ctx, series.BucketQuery{
		Span:         series.AllTime(),
		Step:         "1d",
		Aggregations: []series.Aggregation{series.Avg, series.Max},
		By:           []string{"floor"},
	}))
	for _, floor := range answer.Series {
		for b, day := range floor.Starts {
			fmt.Println(floor.Series, day, floor.Values[0][b], floor.Values[1][b])
		}
	}
	// Output: temp{floor="1"} 2026-03-29T00:00:00Z 21.5 23
}

func ExampleStore_Delete() {
	ctx, db, stop := exampleDB()
	defer stop()
	store := writeRooms(db)

	fmt.Printf("%+v\n", orPanic(store.Delete(ctx, orPanic(series.ParseSelector(`{room="A2"}`)), series.AllTime())))
	// Output: {Series:1 Points:2 Buckets:0}
}

func ExampleConsumer_Deliveries() {
	ctx, db, stop := exampleDB()
	defer stop()
	member := orPanic(db.Create(ctx, series.DefaultStore, series.Settings{})).Consumer("alerts", time.Minute)
	orPanic(member.Receive(ctx, 0)) // A group starts at its first use.
	writeRooms(db)

	for delivery, err := range member.Deliveries(ctx) {
		if err != nil {
			continue // The loop goes on only if it is worth trying again.
		}
		fmt.Println(len(delivery.Samples), "points;", delivery.Missed, "batches missed")
		if member.Acknowledge(ctx, delivery.Receipt) == nil {
			break // Otherwise they are delivered again.
		}
	}
	// Output: 4 points; 0 batches missed
}

func exampleDB() (_ context.Context, _ *series.DB, stop func()) {
	addr, stopRedis := redistest.ForExample()
	client := redis.NewClient(&redis.Options{Addr: addr, ContextTimeoutEnabled: true})
	db := orPanic(series.Open(context.Background(), client, series.Options{}))
	return context.Background(), db, func() { db.Close(); client.Close(); stopRedis() }
}

// writeRooms writes two readings of each of two rooms.
func writeRooms(db *series.DB) *series.Store {
	var batch []series.Sample
	for i, room := range []string{"A1", "A1", "A2", "A2"} {
		id := orPanic(series.NewID("temp", map[string]string{"floor": "1", "room": room}))
		batch = append(batch, series.Sample{Series: id, Time: series.At(time.Date(2026, 3, 29, i, 0, 0, 0, time.UTC)), Value: float64(20 + i)})
	}
	store := db.Store(series.DefaultStore)
	return orPanic(store, store.Write(context.Background(), batch))
}

func orPanic[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
