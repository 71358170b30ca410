package blocklistapi

import (
	"fmt"
	"net/netip"
	"sync"
	"testing"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

func TestANewListIsEnforcedAtItsFirstRequest(t *testing.T) {
	ctx := t.Context()
	db, err := blocklist.Open(ctx, redistest.Start(t).Client(), blocklist.Options{NoUpkeep: true})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	mirrors, err := LoadMirrors(ctx, db, blocklist.MirrorOptions{Fallback: blocklist.DenyAll})
	if err != nil {
		t.Fatal(err)
	}
	var following sync.WaitGroup
	following.Go(func() { mirrors.Follow(ctx) })
	t.Cleanup(following.Wait)
	banned, innocent := blocklist.Visitor{IP: netip.MustParseAddr("192.0.2.1")}, blocklist.Visitor{IP: netip.MustParseAddr("192.0.2.2")}
	if mirrors.Check(ctx, blocklist.DefaultList)(ctx, banned) {
		t.Error("the default list is not empty before its first change")
	}
	// Each name comes up twice, so that a list that was dropped is created again.
	for i := range 6 {
		name := fmt.Sprint("list", i/2)
		redistest.Eventually(t, name+" to be no list", func() bool { return mirrors.Check(ctx, name) == nil })
		list, err := db.Create(ctx, name, blocklist.Settings{})
		if err == nil {
			_, err = list.Ban(ctx, blocklist.Change{Kind: blocklist.IP, Value: banned.IP.String()})
		}
		if err != nil {
			t.Fatal(err)
		}
		check := mirrors.Check(ctx, name)
		if check == nil || check(ctx, innocent) {
			t.Fatalf("%s is unknown, or is answered by the fallback", name)
		}
		// A mirror that found the list before its ban hears of that in a moment.
		redistest.Eventually(t, "the ban", func() bool { return mirrors.Check(ctx, name)(ctx, banned) })
		if err := db.ForceDrop(ctx, name); err != nil {
			t.Fatal(err)
		}
	}
}
