package amount

import (
	"errors"
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
)

func checkParse[T comparable](t *testing.T, parse func(string) (T, error), good map[string]T, bad ...string) {
	t.Helper()
	for text, want := range good {
		if got, err := parse(text); got != want || err != nil {
			t.Errorf("%q is read as %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range bad {
		if got, err := parse(text); !errors.Is(err, fault.ErrInvalid) {
			t.Errorf("%q is read as %v, %v; want it refused", text, got, err)
		}
	}
}

func TestParsing(t *testing.T) {
	checkParse(t, ParseNumber, map[string]float64{"2.5": 2.5, "$12": 12, "1.4x": 1.4, ".5": 0.5, "1,250.5": 1250.5},
		"", "1,5", "0,025", "-1", "NaN", "inf", "1e999", "1e308t", "0x10", "5%", "１２")
	checkParse(t, ParseCount, map[string]int64{"0": 0, "1,000": 1000, "1_000_000": 1e6, "1 000": 1000, "1e6": 1e6, " 100M ": 1e8, "1.1k": 1100, "2 billion": 2e9},
		"1.5", "1.000", "1.000.000", "10,00", "1e19", "5GB")
	checkParse(t, ParseBytes, map[string]float64{"500MB": 5e8, "16GiB": 16 << 30, "1.5 tb": 1.5e12, "8g": 8e9}, "16", "GB", "1,5GB", "-1GB", "3 apples")
	checkParse(t, ParseShare, map[string]float64{"20%": 0.2, "0.2": 0.2, "1": 1, "100 %": 1}, "20", "101%", "1k")
	checkParse(t, ParsePeriod, map[string]time.Duration{
		"500ms": 500 * time.Millisecond, "5m": 5 * time.Minute, "1h30m": 90 * time.Minute, "7 days": 7 * Day, "6mo": 186 * Day, "1.5y": Year * 3 / 2,
	}, "", "7", "-1h", "300y", "soon", "6M")
}

func TestFormatting(t *testing.T) {
	for _, c := range [][2]string{
		{Bytes(60.48e9), "60.5 GB"}, {Bytes(0.3512), "0.351 B"}, {Bytes(999_600), "1 MB"}, {Bytes(-1500), "-1.5 kB"},
		{Count(604.8e6), "604.8 million"}, {Count(86400), "86,400"}, {Count(999_999.7), "1 million"}, {Count(2.5), "2.5"},
		{Of(1, "entry"), "1 entry"}, {Of(0, "batch"), "0 batches"}, {Of(1_234_567, "entry"), "1,234,567 entries"},
		{About(1, "node"), "1 node"}, {About(2e9, "point"), "2 billion points"},
		{Money(0.001), "<0.01"}, {Money(12.5), "12.50"}, {Money(1693.4), "1,693"},
		{Share(0.07), "7%"}, {Period(2 * Year), "2y"}, {Period(7 * Day), "7d"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
