package demo

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"time"

	"github.com/redoubt/redoubt/blocklist"
)

// BannedAddress is one that the demo's list blocks.
const BannedAddress = "192.0.2.1"

const (
	listSource, feedSource = "demo", "demo-feed"
	feedEntries            = 5000
	day                    = 24 * time.Hour
)

// The addresses are among those reserved for documentation.
var listChanges = []struct {
	apply func(*blocklist.List, context.Context, blocklist.Change) (blocklist.Outcome, error)
	blocklist.Change
}{
	{(*blocklist.List).Ban, blocklist.Change{Kind: blocklist.IP, Value: "198.51.100.0/24", Reason: "scanning", For: 7 * day}},
	{(*blocklist.List).Allow, blocklist.Change{Kind: blocklist.IP, Value: "198.51.100.7", Reason: "uptime monitor"}},
	{(*blocklist.List).Ban, blocklist.Change{Kind: blocklist.IP, Value: "2001:db8:bad::/48", Reason: "scraping"}},
	{(*blocklist.List).Ban, blocklist.Change{Kind: blocklist.IP, Value: "203.0.113.40", Reason: "flooding the search page", For: day}},
	{(*blocklist.List).Remove, blocklist.Change{Kind: blocklist.IP, Value: "203.0.113.40", Reason: "it was our own load test"}},
	{(*blocklist.List).Ban, blocklist.Change{Kind: blocklist.User, Value: "9007199254740993", Reason: "spam in comments", For: 30 * day}},
	{(*blocklist.List).Ban, blocklist.Change{Kind: blocklist.Device, Value: "emulator-5554", Reason: "farming sign-up bonuses"}},
	{(*blocklist.List).Ban, blocklist.Change{Kind: blocklist.IP, Value: BannedAddress, Reason: "guessing passwords"}},
}

// LoadList imports a generated feed and makes a few single changes and hits, the same each time.
// It returns their list: demo or, if the name is someone else's, demo-2 and so on.
func LoadList(ctx context.Context, db *blocklist.DB) (name string, err error) {
	for name = range names("demo") {
		var ours []blocklist.Count
		ours, err = db.List(name).Count(ctx, blocklist.Filter{Source: listSource})
		if err != nil || len(ours) > 0 {
			break
		}
	}
	if errors.Is(err, blocklist.ErrNotFound) {
		_, err = db.Create(ctx, name, blocklist.Settings{})
	}
	if err != nil {
		return "", err
	}
	list := db.List(name)
	for _, c := range listChanges {
		c.Source, c.Operator = listSource, "on-call"
		if _, err := c.apply(list, ctx, c.Change); err != nil {
			return "", err
		}
	}
	im := list.Import(blocklist.ImportOptions{Source: feedSource, Reason: "listed by a generated feed", Operator: "nightly-job", For: 7 * day})
	random := rand.New(rand.NewPCG(5, 6))
	for range feedEntries {
		_ = im.Add(blocklist.Entry{Kind: blocklist.IP, Value: fmt.Sprintf("2001:db8:%x::%x", random.IntN(1<<16), 1+random.IntN(255))}) // Commit returns the error.
	}
	if _, err = im.Commit(ctx); err != nil {
		return "", err
	}
	return name, visit(ctx, list)
}

// visit has the list turn some visitors away, so that its bans have hits.
func visit(ctx context.Context, list *blocklist.List) error {
	mirror, err := list.Mirror(ctx, blocklist.MirrorOptions{})
	if err != nil {
		return err
	}
	defer mirror.Close() // It stores the hits.
	for visitor, times := range map[blocklist.Visitor]int{
		{IP: netip.MustParseAddr(BannedAddress)}: 1240, {IP: netip.MustParseAddr("198.51.100.23")}: 315,
		{IP: netip.MustParseAddr("2001:db8:bad::1")}: 58, {Device: "emulator-5554"}: 7,
	} {
		for range times {
			mirror.Enforce(ctx, visitor)
		}
	}
	return nil
}
