package listfile

import (
	"encoding/csv"
	"errors"
	"flag"
	"net/netip"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/files/textfile"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line may choose another.
	os.Exit(m.Run())
}

func writeAll(format string, entries []ban.Entry) (text string, left int, err error) {
	var out strings.Builder
	w, err := NewWriter(&out, format)
	for _, entry := range entries {
		if err == nil {
			err = w.Write(entry)
		}
	}
	if err == nil {
		left, err = w.Close()
	}
	return out.String(), left, err
}

func TestFormats(t *testing.T) {
	allowed := ban.Note{Action: ban.Allow, Reason: "=1+1", Created: 1767225600123, Expires: 1767312000000}
	entry := func(kind ban.Kind, value string, note *ban.Note) ban.Entry {
		key, err := ban.ParseKey(kind, value)
		if err != nil {
			t.Fatal(err)
		}
		return ban.Entry{Key: key, Note: note}
	}
	entries := []ban.Entry{entry(ban.IP, "192.0.2.2", &allowed), entry(ban.IP, "192.0.2.1-192.0.2.3", &feed), entry(ban.User, "007", &feed), entry(ban.Device, "a\n", &feed)}
	for _, c := range []struct {
		format, want string
		left         int
	}{
		{"plain", "192.0.2.1-192.0.2.3\n007\n", 2},
		{"nginx", "allow 192.0.2.2;\ndeny 192.0.2.1;\ndeny 192.0.2.2/31;\n", 2},
		{"csv", `kind,value,action,source,reason,operator,created,expires
ip,192.0.2.2,allow,,'=1+1,,2026-01-01T00:00:00.123Z,2026-01-02T00:00:00.000Z
ip,192.0.2.1-192.0.2.3,ban,feed,,,1970-01-01T00:00:01.000Z,
user,'007,ban,feed,,,1970-01-01T00:00:01.000Z,
device,'a\x0a,ban,feed,,,1970-01-01T00:00:01.000Z,
`, 0},
	} {
		if got, left, err := writeAll(c.format, entries); got != c.want || left != c.left || err != nil {
			t.Errorf("%s: %d left, error %v:\n%s", c.format, left, err, got)
		}
	}
	if _, _, err := writeAll("nginx", []ban.Entry{entries[1], entries[0]}); err == nil {
		t.Error("nginx took an allowance after a ban")
	}
	if got, left, _ := writeAll("nginx", []ban.Entry{entry(ban.IP, "255.255.255.255", &feed)}); got != "" || left != 1 {
		t.Errorf("nginx was given %q, which it refuses", got)
	}
	if got, left, _ := writeAll("plain", []ban.Entry{entries[0], entries[0], entries[2], entries[2]}); got != "007\n" || left != 2 {
		t.Errorf("values that two sources have gave %q, and %d left", got, left)
	}
	if _, _, err := writeAll("xml", nil); !errors.Is(err, fault.ErrInvalid) {
		t.Errorf("unknown format: %v", err)
	}
}

func TestEscapeMarksWhatSpreadsheetsConvert(t *testing.T) {
	for want, texts := range map[bool][]string{
		true:  {"1234567890123456789", "007", "1e5", "1.50", "1/2", "MARCH1", "1-Feb", "True", "5%", "3 PM", "'a", "a;=1"},
		false: {"alice", "42", "user42", "550e8400-e29b-41d4-a716-446655440000", `C:\x41`, "ssh scan", "封禁"},
	} {
		for _, text := range texts {
			if got := textfile.Escape(text); (got != text) != want {
				t.Errorf("Escape(%q) = %q", text, got)
			}
		}
	}
}

var awkward = rapid.Custom(func(t *rapid.T) string {
	pieces := rapid.SampledFrom([]string{" ", "\t", "\r", "\n", "\"", "'", `\`, `\x41`, ",", ";", "|", "#", "//", "=", "+", "-", "@", "\u00a0", "\ufeff",
		"\xff", "\x00", "\x1f\x8b", "0", "7", "1234567890123450000", "1.23E+18", "a", "user", "value", "kind", "{", "[", "<html>"})
	return strings.Join(rapid.SliceOfN(rapid.OneOf(pieces, pieces, pieces, rapid.StringN(1, 3, -1)), 1, 6).Draw(t, "pieces"), "")
})

func drawKey(t *rapid.T, kind ban.Kind) ban.Key {
	if kind != ban.IP {
		key, _ := ban.ParseKey(kind, awkward.Draw(t, "id"))
		return key
	}
	size := rapid.SampledFrom([]int{4, 16}).Draw(t, "size")
	addr, _ := netip.AddrFromSlice(rapid.SliceOfN(rapid.Byte(), size, size).Draw(t, "address"))
	return ban.PrefixKey(netip.PrefixFrom(addr, addr.BitLen()-rapid.IntRange(0, 32).Draw(t, "host bits")))
}

func TestCSVImportsBackExactly(t *testing.T) {
	times := rapid.Int64Range(0, 253402300799999)
	notes := rapid.Custom(func(t *rapid.T) *ban.Note {
		name := awkward.Filter(func(text string) bool { return ban.CheckName("", text, ban.MaxSourceBytes) == nil })
		return &ban.Note{
			Action: rapid.SampledFrom([]ban.Action{ban.Ban, ban.Allow}).Draw(t, "action"),
			Source: name.Draw(t, "source"), Operator: rapid.OneOf(name, rapid.Just("")).Draw(t, "operator"),
			Reason:  strings.ToValidUTF8(strings.ReplaceAll(awkward.Draw(t, "reason"), "\x00", ""), ""),
			Created: times.Draw(t, "created"), Expires: rapid.OneOf(times, rapid.Just[int64](ban.Never)).Draw(t, "expires"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		var entries []ban.Entry
		for range rapid.IntRange(0, 12).Draw(t, "count") {
			entries = append(entries, ban.Entry{Key: drawKey(t, rapid.SampledFrom(ban.Kinds).Draw(t, "kind")), Note: notes.Draw(t, "note")})
		}
		text, left, err := writeAll("csv", entries)
		if err != nil || left != 0 {
			t.Fatal(left, err)
		}
		rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
		if err != nil {
			t.Fatal(err)
		}
		var resaved strings.Builder
		w := csv.NewWriter(&resaved)
		w.Comma, w.UseCRLF = rapid.SampledFrom([]rune(";\t")).Draw(t, "separator"), true
		_ = w.WriteAll(rows)
		for _, row := range rows {
			for _, cell := range row {
				if strings.IndexAny(cell, "=+-@\t\r") == 0 {
					t.Fatalf("cell %q is a formula", cell)
				}
			}
		}
		for _, file := range []string{text, resaved.String()} {
			got, summary, err := readAll(file, Options{Note: ban.Note{Source: "other", Reason: "other", Operator: "other", Expires: 5}})
			if err != nil || len(got) != len(entries) {
				t.Fatalf("%+v, %v from\n%s", summary, err, file)
			}
			for i, want := range entries {
				if got[i].Key != want.Key || *got[i].Note != *want.Note {
					t.Fatalf("got %q %+v, want %q %+v", got[i].Key, *got[i].Note, want.Key, *want.Note)
				}
			}
		}
	})
}

func TestPlainIDsReadBackOrAreLeft(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var entries []ban.Entry
		for range rapid.IntRange(1, 8).Draw(t, "count") {
			entries = append(entries, ban.Entry{Key: drawKey(t, ban.User), Note: &feed})
		}
		text, left, err := writeAll("plain", entries)
		if err != nil {
			t.Fatal(err)
		}
		got, summary, err := readAll(text, Options{Kind: ban.User})
		var lines strings.Builder
		for _, entry := range got {
			lines.WriteString(entry.Key.Value() + "\n")
		}
		// A lone word above numbers is reported, as it may be a header.
		if summary.Bad == 1 && strings.Contains(summary.Faults[0].Text, "like a header") {
			_, text, _ = strings.Cut(text, "\n")
			left++
		}
		if err != nil || len(got)+left != len(entries) || lines.String() != text {
			t.Fatalf("%q gave %q, %+v, %v", text, lines.String(), summary, err)
		}
	})
}
