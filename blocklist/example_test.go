package blocklist_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

func Example() {
	addr, stop := redistest.ForExample() // Such as localhost:6379.
	defer stop()
	ctx, client := context.Background(), redis.NewClient(&redis.Options{Addr: addr, ContextTimeoutEnabled: true})
	defer client.Close()
	db := must(blocklist.Open(ctx, client, blocklist.Options{}))
	defer db.Close()
	list := db.List(blocklist.DefaultList)

	must(list.Ban(ctx, blocklist.Change{Kind: blocklist.IP, Value: "192.0.2.0/24", For: time.Hour, Reason: "scraping"}))
	if d := must(list.Check(ctx, blocklist.IP, "192.0.2.7"))[0]; d.Blocked {
		fmt.Println(d.Value, "is blocked for", d.Entries[0].Reason)
	}
	// Output: 192.0.2.7 is blocked for scraping
}

func ExampleMiddleware() {
	ctx, list, stop := exampleList()
	defer stop()
	must(list.Ban(ctx, blocklist.Change{Kind: blocklist.IP, Value: "192.0.2.1"}))

	// After a minute without Redis, let nobody in.
	mirror := must(list.Mirror(ctx, blocklist.MirrorOptions{MaxAge: time.Minute, Fallback: blocklist.DenyAll}))
	defer mirror.Close()
	guard := blocklist.Middleware(mirror, blocklist.MiddlewareOptions{TrustedProxies: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}})
	site := guard(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))

	for _, visitor := range []string{"192.0.2.1:50000", "192.0.2.2:50000"} {
		request, reply := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
		request.RemoteAddr = visitor
		site.ServeHTTP(reply, request)
		fmt.Println(reply.Code)
	}
	// Output:
	// 403
	// 200
}

func ExampleList_Import() {
	ctx, list, stop := exampleList()
	defer stop()

	// Make the file all of this source's entries, with no gap.
	im := list.Import(blocklist.ImportOptions{Source: "scanners", Replace: true})
	file := strings.NewReader("# Scanners\n192.0.2.1\n198.51.100.0/24 ; a whole network\n")
	if err := im.ReadFile("scanners.txt", file, blocklist.FileOptions{KeepPrivate: true}); err != nil {
		panic(err)
	}
	report := must(im.Commit(ctx))
	fmt.Println(report.Added, "added,", report.Removed, "removed")
	// Output: 2 added, 0 removed
}

func ExampleList_History() {
	ctx, list, stop := exampleList()
	defer stop()
	must(list.Ban(ctx, blocklist.Change{Kind: blocklist.User, Value: "42", Reason: "spam", Operator: "filter"}))
	must(list.Remove(ctx, blocklist.Change{Kind: blocklist.User, Value: "42", Reason: "appeal", Operator: "support"}))

	for _, event := range must(list.History(ctx, blocklist.HistoryQuery{Kind: blocklist.User, Value: "42"})).Events {
		fmt.Println(event.Action, "by", event.Operator, "for", event.Reason)
	}
	// Output:
	// remove by support for appeal
	// ban by filter for spam
}

func exampleList() (_ context.Context, _ *blocklist.List, stop func()) {
	addr, stopRedis := redistest.ForExample()
	client := redis.NewClient(&redis.Options{Addr: addr, ContextTimeoutEnabled: true})
	db := must(blocklist.Open(context.Background(), client, blocklist.Options{}))
	return context.Background(), db.List(blocklist.DefaultList), func() { db.Close(); client.Close(); stopRedis() }
}
