package resp_test

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/resp"
)

func written(resp3 bool, write func(*resp.Writer)) string {
	w := resp.Writer{RESP3: resp3}
	write(&w)
	return string(w.Bytes())
}

func TestEachTypeInBothVersions(t *testing.T) {
	write := func(w *resp.Writer) {
		w.Map(1)
		w.Set(2)
		w.Null()
		w.Double(0.5)
		w.Verbatim("hi")
		w.Sample(7, 2.5)
		w.Error("ERR a\r\n+OK")
	}
	for resp3, want := range map[bool]string{
		false: "*2|*2|$-1|$3|0.5|$2|hi|*2|:7|+2.5|-ERR a  +OK|",
		true:  "%1|~2|_|,0.5|=6|txt:hi|*2|:7|,2.5|-ERR a  +OK|",
	} {
		if got := strings.ReplaceAll(written(resp3, write), "\r\n", "|"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func spell(x float64, resp3 bool) string {
	return strings.TrimSpace(written(resp3, func(w *resp.Writer) { w.Value(x) })[1:])
}

// The spellings are those of RedisTimeSeries 8.8.
func TestValuesAreSpelledAsTheModuleSpellsThem(t *testing.T) {
	for x, want := range map[float64]string{
		0: "0 0", 20.5: "20.5 20.5", -100.05: "-100.05 -100.05", 0.1: "1E-1 0.1", 1e-5: "1E-5 0.00001", 1.234e-6: "1.234E-6 1.234e-6",
		1e15: "1000000000000000 1000000000000000", 1e16: "1E16 10000000000000000", 5e18: "5E18 5e+18", 5e-324: "5E-324 5e-324",
		1.234567890123e19: "1.234567890123E19 12345678901230000000", 12345.12345678: "12345.12345678 1.234512345678e+4",
		7.48e15: "7.48E15 7480000000000000", 9999999999999998: "9999999999999998 9999999999999998",
		math.NaN(): "NaN nan", math.Inf(1): "Infinity inf", math.Inf(-1): "-Infinity -inf",
	} {
		if got := spell(x, false) + " " + spell(x, true); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func FuzzValuesComeBack(f *testing.F) {
	for _, x := range []float64{math.Copysign(0, -1), 1.1, 999999999999.99, math.MaxFloat64} {
		f.Add(x)
	}
	f.Fuzz(func(t *testing.T, x float64) {
		for _, text := range []string{spell(x, false), spell(x, true)} {
			back, err := strconv.ParseFloat(text, 64)
			if err != nil || math.Float64bits(back) != math.Float64bits(x) && !math.IsNaN(x) {
				t.Errorf("%v is spelled %s", x, text)
			}
		}
	})
}

func FuzzParseInt(f *testing.F) {
	for _, text := range []string{"0", "-0", "+1", "01", "", "-", "1 ", "9223372036854775807", "9223372036854775808", "-9223372036854775808", "-9223372036854775809"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, _ := strconv.ParseInt(text, 10, 64)
		if got, ok := resp.ParseInt(text); ok != (strconv.FormatInt(want, 10) == text) || ok && got != want {
			t.Errorf("%q gives %d, %v", text, got, ok)
		}
	})
}

func TestParseDouble(t *testing.T) {
	for text, want := range map[string]float64{"+1": 1, ".5": 0.5, "0x10": 16, "-inf": math.Inf(-1), "1e-310": 1e-310, "0.0e5": 0} {
		if got, ok := resp.ParseDouble(text); !ok || got != want {
			t.Errorf("%q gives %v, %v", text, got, ok)
		}
	}
	for _, text := range []string{"", " 1", "nan", "1e400", "1e-400", "0x1_0"} {
		if got, ok := resp.ParseDouble(text); ok {
			t.Errorf("%q gives %v", text, got)
		}
	}
}

func TestAReplyStopsGrowingAtItsBudget(t *testing.T) {
	_, account := budget.New(64<<10, 1).Open(t.Context())
	var w resp.Writer
	w.Simple("OK")
	w.Begin(account.Meter())
	for i := range int64(20_000) {
		w.Sample(i, 1)
	}
	if !errors.Is(w.Err(), fault.ErrTooLarge) || cap(w.Bytes()) > 64<<10 || string(w.Bytes()[:5]) != "+OK\r\n" {
		t.Errorf("it took %d bytes, begins %q, and says %v", cap(w.Bytes()), w.Bytes()[:5], w.Err())
	}
}
