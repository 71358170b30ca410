package ban

import (
	"errors"
	"math"
	"net/netip"
	"strconv"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/base/fault"
)

func mustKey(t *testing.T, kind Kind, value string) Key {
	t.Helper()
	key, err := ParseKey(kind, value)
	if err != nil {
		t.Fatal(err)
	}
	return key
}

func TestAddressesHaveOneSpelling(t *testing.T) {
	for want, spellings := range map[string][]string{
		"192.0.2.10":             {" 192.0.2.10 ", "192.000.002.010", "::ffff:192.0.2.10", "::FFFF:c000:20a", "192.0.2.10/32", "192.0.2.10-192.0.2.10"},
		"192.0.2.0/24":           {"192.0.2.77/24", "192.0.2.0 - 192.0.2.255", "::ffff:192.0.2.0/120", "192.0.2.0 / 24"},
		"192.0.2.1-192.0.2.9":    {"::ffff:192.0.2.1-192.0.2.9"},
		"0.0.0.0/0":              {"0.0.0.0-255.255.255.255", "::ffff:0:0/96"},
		"2001:db8::1":            {"2001:0DB8:0:0:0:0:0:1", "2001:db8::1/128"},
		"2001:db8::/32":          {"2001:db8:1::/32"},
		"2001:db8::-2001:db8::2": nil,
	} {
		key := mustKey(t, IP, want)
		if key.Value() != want || !key.Valid() {
			t.Errorf("%s reads back as %s", want, key.Value())
		}
		for _, spelling := range spellings {
			if got := mustKey(t, IP, spelling); got != key {
				t.Errorf("%q is %s, want %s", spelling, got.Value(), want)
			}
		}
	}
}

func TestBadValues(t *testing.T) {
	for _, c := range []struct {
		kind        Kind
		value, want string
	}{
		{IP, "", "not an address"},
		{IP, "192.0.2", "not an address"},
		{IP, "192.0.2.256", "not an address"},
		{IP, "192.0.2.0001", "not an address"},
		{IP, "0xc0.0.2.1", "not an address"},
		{IP, "fe80::1%eth0", "not an address"},
		{IP, "192.0.2.1-9", "not an address"},
		{IP, "192.0.2.0/33", "prefix length"},
		{IP, "192.0.2.0/", "prefix length"},
		{IP, "192.0.2.0/+8", "prefix length"},
		{IP, "192.0.2.9-192.0.2.1", "reversed"},
		{IP, "192.0.2.1-2001:db8::1", "mixes"},
		{User, "", "empty"},
		{Device, strings.Repeat("x", MaxValueBytes+1), "limit"},
		{"host", "x", "not a kind"},
	} {
		if _, err := ParseKey(c.kind, c.value); !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %q: %v, want %q", c.kind, c.value, err, c.want)
		}
	}
}

func TestCoversAndOverlapsAgreeWithBounds(t *testing.T) {
	var keys []Key
	for _, addresses := range [][]string{{"32.1.13.183", "32.1.13.184", "32.1.13.255", "32.1.14.0"}, {"::", "2001:db8::", "2001:db8::1", "2001:db9::"}} {
		for i, first := range addresses {
			for _, last := range addresses[i:] {
				keys = append(keys, RangeKey(netip.MustParseAddr(first), netip.MustParseAddr(last)))
			}
		}
	}
	for _, a := range keys {
		for _, b := range keys {
			first, last := a.Bounds()
			from, to := b.Bounds()
			if want := first.Compare(from) <= 0 && to.Compare(last) <= 0; a.Covers(b) != want {
				t.Errorf("%s covers %s: want %t", a.Value(), b.Value(), want)
			}
			if want := first.Compare(to) <= 0 && from.Compare(last) <= 0; a.Overlaps(b) != want {
				t.Errorf("%s overlaps %s: want %t", a.Value(), b.Value(), want)
			}
		}
	}
	user := mustKey(t, User, "abcd")
	if !user.Covers(user) || user.Covers(mustKey(t, Device, "abcd")) || mustKey(t, IP, "0.0.0.0/0").Covers(user) {
		t.Error("an id is covered by itself alone")
	}
}

func TestNumber(t *testing.T) {
	for _, want := range []uint64{0, 7, math.MaxInt64, math.MaxUint64} {
		key := mustKey(t, User, strconv.FormatUint(want, 10))
		if got, ok := key.Number(); !ok || got != want || NumberKey(want) != key {
			t.Errorf("%d is %d, %t", want, got, ok)
		}
	}
	for _, id := range []string{"007", "+7", "-7", " 7", "7.0", "٧", "18446744073709551616", "100000000000000000000"} {
		if got, ok := mustKey(t, User, id).Number(); ok {
			t.Errorf("%q is the number %d", id, got)
		}
	}
	if _, ok := mustKey(t, Device, "7").Number(); ok {
		t.Error("a device has a number")
	}
}

func FuzzParseKey(f *testing.F) {
	for _, value := range []string{"192.000.002.010", "::ffff:0:0/95", "::1-::ffff:0:1", "192.0.2.1 - 192.0.2.9", "18446744073709551615", " \xff"} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		for _, kind := range Kinds {
			key, err := ParseKey(kind, value)
			if err != nil {
				continue
			}
			if again, err := ParseKey(kind, key.Value()); again != key || !key.Valid() || key.Kind() != kind || !key.Covers(key) {
				t.Errorf("%s %q is spelled %q, which reads as %q, %v", kind, value, key.Value(), again, err)
			}
			if kind != IP && key.Value() != value {
				t.Errorf("%s %q became %q", kind, value, key.Value())
			}
		}
		want, err := strconv.ParseUint(value, 10, 64)
		if got, ok := ParseNumber(value); ok != (err == nil && strconv.FormatUint(want, 10) == value) || ok && got != want {
			t.Errorf("ParseNumber(%q) = %d, %t", value, got, ok)
		}
	})
}
