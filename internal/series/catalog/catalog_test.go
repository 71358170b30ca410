package catalog

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/labels"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// fleetSeries is one of the hundred of a host.
func fleetSeries(n int) labels.ID {
	host := n / 100
	return must(labels.Parse(fmt.Sprintf(`m%d{instance="i%d",job="j%d",part="%d",pod="p%08x",zone="z%d"}`,
		n%100/4, host, host%20, n%4, uint32(host*2654435761), host%3)))
}

func fleetPage(number int) *Page {
	var slots Slots
	for i := range slots {
		slots[i].ID = fleetSeries(number*PageSize + i)
	}
	return NewPage(&slots)
}

func examplePage() *Page {
	return NewPage(&Slots{
		0: {ID: must(labels.Parse(`t{room="A1"}`))},
		1: {ID: must(labels.Parse(`t{room="A2"}`)), Retiring: true},
		5: {ID: must(labels.Parse(`up`))},
	})
}

func TestStoredBytes(t *testing.T) {
	const body = "\x00\x00\x02" + "\x01\x01t" + "\x01\x07room\x00A1" + "\x00\x01\x02" + "\x00" + "\x07\x012" + "\x03\x00\x01" + "\x01\x02up"
	p := examplePage()
	if got := string(p.body()); got != body {
		t.Errorf("the body is %q, want %q", got, body)
	}
	if got, want := hex.EncodeToString(p.EncodeFilter(300)), "01ac027d070ecc9445041129aa518f14"; got != want {
		t.Errorf("the filter is %s, want %s", got, want)
	}
	// Another release of the compressor may write other bytes, but must read these.
	for version, stored := range map[int][]byte{
		1: wire.Seal([]byte("\x01"+"\x00\x09t\x00room\x00A1"+"\x81\x09t\x00room\x00A2"+"\x05\x02up"), 0),
		2: must(hex.DecodeString("0228b52ffd0000e900000000020101740107726f6f6d0041310001020007013203000101027570b23e33f7")),
	} {
		if got, err := Decode(stored); err != nil || got.Slots() != p.Slots() || got.Old() != (version == 1) {
			t.Errorf("version %d is misread: %v", version, err)
		}
	}
}

func TestDamagedAndNewerPagesAreRefused(t *testing.T) {
	stored := examplePage().Encode()
	for bit := range 8 * len(stored) {
		flipped := slices.Clone(stored)
		flipped[bit/8] ^= 1 << (bit % 8)
		if _, err := Decode(flipped); err == nil {
			t.Fatalf("a page with bit %d flipped was read", bit)
		}
	}
	seal := func(version byte, body string) []byte {
		return wire.Seal(compressor().EncodeAll([]byte(body), []byte{version}), 0)
	}
	for name, c := range map[string]struct {
		stored []byte
		want   error
	}{
		"a later version":     {seal(3, ""), wire.ErrVersion},
		"an unknown flag":     {seal(2, "\x00\x08\x01\x01\x01t"), wire.ErrVersion},
		"a slot past the end": {seal(2, "\x80\x00\x01\x01\x01t"), wire.ErrMalformed},
		"a missing prefix":    {seal(2, "\x00\x00\x01\x02\x01t"), wire.ErrMalformed},
		"too long a body":     {seal(2, strings.Repeat("\x00", 2*maxBody)), wire.ErrMalformed},
	} {
		if _, err := Decode(c.stored); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestTheLargestPageAndTheEmptyOne(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var largest Slots
	for i := range largest {
		pairs := map[string]string{}
		for range labels.MaxLabels {
			pairs[fmt.Sprintf("%016x", random.Uint64())] = fmt.Sprintf("%016x%016x%013x", random.Uint64(), random.Uint64(), random.Uint32())
		}
		largest[i].ID = must(labels.New(strings.Repeat("n", 64), pairs))
	}
	for _, slots := range []Slots{largest, {}} {
		p := NewPage(&slots)
		if got := must(Decode(p.Encode())); got.Slots() != slots {
			t.Error("the page came back changed")
		}
		if size := GroupSize * len(p.EncodeFilter(1<<17)); size > 1<<20 {
			t.Errorf("a group of filters takes %d bytes", size)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(examplePage().body())
	f.Add(fleetPage(0).body())
	f.Add(examplePage().Encode()[1:])
	f.Add(examplePage().EncodeFilter(1))
	f.Fuzz(func(t *testing.T, data []byte) {
		for f := range Filters(data) {
			f.Passes(Probe{1})
		}
		for _, stored := range [][]byte{
			append([]byte{oldVersion}, data...), append([]byte{pageVersion}, data...), compressor().EncodeAll(data, []byte{pageVersion}),
		} {
			p, err := Decode(wire.Seal(stored, 0))
			if err != nil {
				continue
			}
			if again, err := Decode(p.Encode()); err != nil || again.Slots() != p.Slots() {
				t.Fatalf("a page that was read does not survive being stored: %v", err)
			}
			var index Index
			index.Update([]*Page{p})
			pick(t, &index, `{a="b"}`)
			index.Update(nil)
		}
	})
}

func TestFiltersPassTheirOwnSeriesAndFewOthers(t *testing.T) {
	const pages, strangers = 50, 1000
	var stored []byte
	for n := range pages {
		stored = append(stored, fleetPage(n).EncodeFilter(n)...)
	}
	filters, passed := slices.Collect(Filters(stored)), 0
	for n := range pages * PageSize {
		if id := fleetSeries(n); !filters[n/PageSize].Passes(ProbeOfSeries(id)) || !filters[n/PageSize].Passes(ProbeOf(labels.Exactly(id))) {
			t.Fatalf("%s is ruled out of its own page", id)
		}
	}
	for n := range strangers {
		probe := ProbeOf(must(labels.ParseSelector(fmt.Sprintf(`m21{instance="other%d",part="0"}`, n))))
		for _, f := range filters {
			if f.Passes(probe) {
				passed++
			}
		}
	}
	if passed > pages*strangers/200 {
		t.Errorf("%d of %d probes passed wrongly", passed, pages*strangers)
	}
	stored[len(stored)-10] ^= 1
	if got := len(slices.Collect(Filters(stored))); got != pages-1 {
		t.Errorf("%d filters were read, although the last of %d is damaged", got, pages)
	}
}

func TestTableAndIndexAgreeWithAList(t *testing.T) {
	var selectors []labels.Selector
	for _, text := range []string{
		`{}`, `a1`, `{x="1"}`, `a0{x="1",y="2"}`, `{x=""}`, `{x!=""}`, `{x!="1"}`, `{y=~"1|2"}`, `{y!~"1|2"}`, `{y=~"|1"}`, `{y!~""}`,
		`{n=~"1.*"}`, `a1{x="2",y="1",n!~"1.*"}`, `{n="7"}`, `{none="1"}`, `{none!="1"}`, `{none=~".*"}`, `{__name__=~"a[01]",x="1",x!="1"}`,
	} {
		selectors = append(selectors, must(labels.ParseSelector(text)))
	}
	sometimes := []string{"", "1", "2", "3"}
	var universe []labels.ID
	for n := range 1500 {
		universe = append(universe, must(labels.New(fmt.Sprint("a", n%3), map[string]string{"n": fmt.Sprint(n), "x": sometimes[n%4], "y": sometimes[n/7%4]})))
	}
	random := rand.New(rand.NewPCG(2, 2))
	var table Table
	var index Index
	var list []Slot
	for step := range 400 {
		count := max(len(list)/PageSize+random.IntN(3)-1, 1)
		list = append(list, make([]Slot, PageSize)...)[:min(count, 10)*PageSize]
		table.Resize(len(list) / PageSize)
		n := random.IntN(table.PageCount())
		slots := (*Slots)(list[n*PageSize:])
		for range random.IntN(2 * PageSize) {
			slot := Slot{ID: universe[random.IntN(len(universe))], Retiring: random.IntN(9) == 0}
			if _, _, listed := table.Find(slot.ID); listed || slices.ContainsFunc(slots[:], func(s Slot) bool { return s.ID == slot.ID }) {
				slot = Slot{}
			}
			slots[random.IntN(PageSize)] = slot
		}
		table.Put(n, must(Decode(NewPage(slots).Encode())))

		refs, all := map[labels.ID]uint32{}, []labels.ID(nil)
		for ref, s := range list {
			if !s.Free() {
				refs[s.ID], all = uint32(ref), append(all, s.ID)
			}
		}
		for _, id := range universe {
			want, listed := refs[id]
			if ref, retiring, found := table.Find(id); found != listed || found && (ref != want || retiring != list[ref].Retiring) {
				t.Fatalf("step %d: %s is found %t at %d, want %t at %d", step, id, found, ref, listed, want)
			}
		}
		if table.Len() != len(all) {
			t.Fatalf("step %d: the table counts %d series of %d", step, table.Len(), len(all))
		}
		slices.SortFunc(all, labels.Compare)
		for range random.IntN(4) {
			index.Update(table.Pages())
			selector := selectors[random.IntN(len(selectors))]
			want := slices.DeleteFunc(slices.Clone(all), func(id labels.ID) bool { return !selector.Matches(t.Context(), id) })
			if got := must(index.Pick(t.Context(), selector)).Sorted(); !slices.Equal(got, want) {
				t.Fatalf("step %d: %s picks\n%v, want\n%v", step, selector, got, want)
			}
		}
	}
	index.Update(nil)
	if len(index.postings) > 0 {
		t.Errorf("with no series, the index still has %v", index.postings)
	}
}

func TestSeriesThatArriveTogetherAreNotScattered(t *testing.T) {
	var table Table
	table.Resize(5)
	for n, free := range []int{3, 0, 40, 1, 2} {
		slots := fleetPage(n).Slots()
		clear(slots[:free])
		table.Put(n, NewPage(&slots))
	}
	for count, want := range map[int][]int{1: {0, 2, 3}, 3: {0, 2, 4}, 100: {2, 4, 5}} {
		var got []int
		for n := range table.Openings(count) {
			got = append(got, n)
			if len(got) == len(want) {
				break
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%d series go to pages %v, want %v", count, got, want)
		}
	}
}

func TestAFleetSeriesIsSmall(t *testing.T) {
	const pages = 400
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	must(Decode(fleetPage(0).Encode()))
	before, stored := heap(), 0
	var table Table
	var index Index
	table.Resize(pages)
	for n := range pages {
		p := fleetPage(n)
		data := p.Encode()
		stored += len(data) + len(p.EncodeFilter(n))
		table.Put(n, must(Decode(data)))
	}
	index.Update(table.Pages())
	pick(t, &index, `{job!="none"}`).Sorted()
	held := heap() - before
	t.Logf("a series takes %.1f bytes stored and %d in memory", float64(stored)/float64(table.Len()), held/table.Len())
	if stored > 4*table.Len() || held > 150*table.Len() {
		t.Error("that is too much")
	}
	runtime.KeepAlive(&index)
}
