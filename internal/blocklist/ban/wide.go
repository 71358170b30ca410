package ban

import (
	"math/big"
	"net/netip"
	"slices"

	"go4.org/netipx"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// family is IPv4 or IPv6, with the length of its widest prefix that needs no force.
type family struct {
	name       string
	bits, wide int
}

var ipv4, ipv6 = family{"IPv4", 32, 8}, family{"IPv6", 128, 16}

func familyOf(r netipx.IPRange) family {
	if r.From().Is4() {
		return ipv4
	}
	return ipv6
}

// exceeds reports whether so many addresses are more than a prefix of some length has.
func (f family) exceeds(addresses *big.Int, length int) bool {
	return addresses.Cmp(new(big.Int).Lsh(big.NewInt(1), uint(f.bits-length))) > 0
}

func sizeOf(r netipx.IPRange) *big.Int {
	size := new(big.Int).SetBytes(r.To().AsSlice())
	size.Sub(size, new(big.Int).SetBytes(r.From().AsSlice()))
	return size.Add(size, big.NewInt(1))
}

func isWide(r netipx.IPRange) bool {
	f := familyOf(r)
	return f.exceeds(sizeOf(r), f.wide)
}

// notPublic is the private, loopback, link-local, multicast and reserved space.
var notPublic = func() *netipx.IPSet {
	var b netipx.IPSetBuilder
	for _, prefix := range []string{
		"0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12", "192.168.0.0/16", "224.0.0.0/3", "fc00::/6",
	} {
		b.AddPrefix(netip.MustParsePrefix(prefix))
	}
	return setOf(&b)
}()

func setOf(b *netipx.IPSetBuilder) *netipx.IPSet {
	set, _ := b.IPSet() // Only a range that is not valid is an error.
	return set
}

// Range returns an IP key's addresses.
func (k Key) Range() netipx.IPRange { return netipx.IPRangeFrom(k.Bounds()) }

// CheckWidth refuses a ban or an allowance that is wider than /8, or /16 in IPv6,
// unless none of it is public.
func CheckWidth(e Entry) error {
	if !e.Key.IsRange() || e.Action == Remove {
		return nil
	}
	r := e.Key.Range()
	if !isWide(r) || notPublic.ContainsRange(r) {
		return nil
	}
	return fault.Invalidf("%s is wider than /%d, so this would %s a large part of the internet; check the value, or force it (--force)",
		e.Key.Value(), familyOf(r).wide, e.Action)
}

// scatteredBansBits is how much shorter a prefix an import's bans may add up to, if
// they lie apart. Common feeds and the lists of large countries exceed a /8 in all.
const scatteredBansBits = 5

// Excess is where the ranges of one import cover too much public space, alone or together.
type Excess struct {
	// runs is each action's unbroken ranges that are wide, in order.
	runs map[Action][]netipx.IPRange
	// totals has an error for each action and family whose ranges add up to too much.
	totals map[actionIn]error
	found  bool
}

type actionIn struct {
	action Action
	family family
}

// FindExcess returns nil if the entries have none. It leaves out single addresses,
// of which it would take millions.
func FindExcess(entries []Hashed) *Excess {
	x := &Excess{runs: map[Action][]netipx.IPRange{}, totals: map[actionIn]error{}}
	covered := map[Action]*netipx.IPSetBuilder{Ban: {}, Allow: {}}
	for _, e := range entries {
		if e.Key.IsRange() {
			covered[e.Action].AddRange(e.Key.Range())
			x.found = x.found || CheckWidth(e.Entry) != nil
		}
	}
	for action, b := range covered {
		b.RemoveSet(notPublic)
		x.measure(action, setOf(b).Ranges())
	}
	if !x.found {
		return nil
	}
	return x
}

func (x *Excess) measure(action Action, public []netipx.IPRange) {
	totals := map[family]*big.Int{ipv4: {}, ipv6: {}}
	for _, r := range public {
		total := totals[familyOf(r)]
		total.Add(total, sizeOf(r))
		if isWide(r) {
			x.runs[action], x.found = append(x.runs[action], r), true
		}
	}
	for f, total := range totals {
		length := f.wide
		if action == Ban {
			length -= scatteredBansBits
		}
		if f.exceeds(total, length) {
			x.found = true
			x.totals[actionIn{action, f}] = fault.Invalidf("the import's ranges together would %s more public %s addresses than a /%d has; check the input, or force it (--force)",
				action, f.name, length)
		}
	}
}

// Check refuses an entry that is part of the excess. A nil Excess refuses none.
func (x *Excess) Check(e Entry) error {
	if x == nil || !e.Key.IsRange() {
		return nil
	}
	if err := CheckWidth(e); err != nil {
		return err
	}
	r := e.Key.Range()
	if notPublic.ContainsRange(r) {
		return nil
	}
	if runs := overlapping(x.runs[e.Action], r); len(runs) > 0 {
		return fault.Invalidf("the import's ranges together would %s %s, which is wider than /%d; check the input, or force it (--force)",
			e.Action, RangeKey(runs[0].From(), runs[0].To()).Value(), familyOf(r).wide)
	}
	return x.totals[actionIn{e.Action, familyOf(r)}]
}

// overlapping returns those of some ranges, which are in order and apart, that share an address with r.
func overlapping(ranges []netipx.IPRange, r netipx.IPRange) []netipx.IPRange {
	start, _ := slices.BinarySearchFunc(ranges, r.From(), func(held netipx.IPRange, first netip.Addr) int { return held.To().Compare(first) })
	end := start
	for end < len(ranges) && ranges[end].Overlaps(r) {
		end++
	}
	return ranges[start:end]
}
