package listfile

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/files/table"
)

var feed = ban.Note{Action: ban.Ban, Source: "feed", Created: 1000, Expires: ban.Never}

func readAll(text string, options Options) (entries []ban.Entry, summary Summary, err error) {
	if options.Note == (ban.Note{}) {
		options.Note = feed
	}
	summary, err = Read(strings.NewReader(text), options, func(entry ban.Entry) error {
		entries = append(entries, entry)
		return nil
	})
	return entries, summary, err
}

// outcome spells a read as its values (+ marks an allowance), then its skipped and
// its bad lines.
func outcome(entries []ban.Entry, summary Summary) string {
	var parts []string
	for _, entry := range entries {
		parts = append(parts, map[ban.Action]string{ban.Allow: "+"}[entry.Action]+entry.Key.Value())
	}
	for _, skip := range summary.Skips {
		parts = append(parts, fmt.Sprint("skip:", skip.Line))
	}
	for _, bad := range summary.Faults {
		parts = append(parts, fmt.Sprint("bad:", bad.Line))
	}
	return strings.Join(parts, " ")
}

// A want that starts with ! is a part of the error.
type readCase struct{ name, column, text, want string }

func runCases(t *testing.T, kind ban.Kind, cases []readCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			entries, summary, err := readAll(c.text, Options{Kind: kind, Column: c.column})
			got := outcome(entries, summary)
			if part, refused := strings.CutPrefix(c.want, "!"); refused {
				if !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), part) || len(entries) > 0 {
					t.Errorf("got %q and error %v, want no entry and an error with %q", got, err, part)
				}
			} else if err != nil || got != c.want || summary.Read != len(entries) {
				t.Errorf("got %q, error %v and %+v, want %q", got, err, summary, c.want)
			}
			if err == nil {
				checkFlagsRepeat(t, c.text, summary, got)
			}
		})
	}
}

// checkFlagsRepeat reads a file again with nothing but the flags of its summary.
func checkFlagsRepeat(t *testing.T, text string, summary Summary, want string) {
	t.Helper()
	flags := map[string]string{}
	for flag := range slices.Chunk(summary.Flags, 2) {
		flags[flag[0]] = flag[1]
	}
	entries, second, err := readAll(text, Options{Kind: ban.Kind(flags["--kind"]), Column: flags["--column"]})
	got := outcome(entries, second)
	if err != nil || got != want || !slices.Equal(second.Flags, summary.Flags) {
		t.Errorf("with %q: got %q, %v and %q, want %q", summary.Flags, got, err, second.Flags, want)
	}
}

func TestLists(t *testing.T) {
	runCases(t, "", []readCase{
		{"empty", "", "", ""},
		{"only comments", "", "# a\n; b\n// c\n\n", ""},
		{"comments", "", "\ufeff# 封禁 \"x\r\n192.0.2.1 # seen with 192.0.2.9\r\n#192.0.2.8\r\n192.0.2.2;REF\r\n 2001:db8::/32 // x\r\n192.0.2.3 ; by 192.0.2.9", "192.0.2.1 192.0.2.2 2001:db8::/32 192.0.2.3"},
		{"long preamble", "", strings.Repeat("# x\n", 3000) + "n,ip\n1,192.0.2.1\n", "192.0.2.1"},
		{"counts", "", "# IP\tlists\n#\n192.0.2.1\t10\n192.0.2.2 24\n", "192.0.2.1 192.0.2.2"},
		{"title", "", "My own list\nip\n192.0.2.1\nnonsense\n", "192.0.2.1 bad:4"},
		{"title with an address", "", "Attacks on 192.0.2.9\n192.0.2.1\n192.0.2.2\n", "192.0.2.1 192.0.2.2 bad:1"},
		{"bad lines", "", "example.com\n192.0.2.256\n192.0.2.1\n192.0.2.*\n192.0.2.0/33\n192.0.2.1 - 9\nfe80::1%eth0\n", "192.0.2.1 bad:1 bad:2 bad:4 bad:5 bad:6 bad:7"},
		{"ports", "", "192.0.2.1:8080\n[2001:db8::1]:443\n::ffff:192.0.2.2\n", "192.0.2.1 2001:db8::1 192.0.2.2"},
		{"masks", "", "192.0.2.0 255.255.255.0\n198.51.100.0/255.255.255.128\n203.0.113.0 netmask 255.255.255.0\n203.0.113.0 / 25\n192.0.2.0/255.0.255.0", "192.0.2.0/24 198.51.100.0/25 203.0.113.0/24 203.0.113.0/25 bad:5"},
		{"ranges", "", "192.0.2.1 - 192.0.2.9\n192.0.2.1 – 192.0.2.8\n192.0.2.9-192.0.2.1\n192.0.2.7 - scanner\n", "192.0.2.1-192.0.2.9 192.0.2.1-192.0.2.8 192.0.2.7 bad:3"},
		{"ipfilter", "", "192.000.002.010 - 192.000.002.020 , 000 , a\n192.000.002.030 - 192.000.002.040 , 200 , b\n", "192.0.2.10-192.0.2.20 skip:2"},
		{"p2p", "", "Acme, Inc: #2:192.0.2.1-192.0.2.9\nallow corp:198.51.100.0-198.51.100.255\n", "192.0.2.1-192.0.2.9 198.51.100.0/24"},
		{"dshield", "", "192.0.2.0\t192.0.2.255\t24\t310\tNET\n", "192.0.2.0/24"},
		{"nginx", "", "allow 10.0.0.1;\ndeny 192.0.2.1; deny 2001:db8::/32; # x\ndeny all;\nallow all;\ndeny unix:;", "+10.0.0.1 192.0.2.1 2001:db8::/32 skip:3 skip:4 bad:5"},
		{"apache", "", "<RequireAll>\nRequire all granted\nRequire not ip 192.0.2.1 192.0.2.2\n</RequireAll>\nOrder allow,deny\nDeny from 198.51.100.0/24\nAllow from all\nDeny from 203.0\n", "192.0.2.1 192.0.2.2 198.51.100.0/24 skip:7 bad:8"},
		{"hosts.deny", "", "ALL: 192.0.2.1, 192.0.2.2\nsshd : [2001:db8::]/32 : deny\nALL: 192.0.2.3 : allow\nALL: ALL EXCEPT 192.0.2.4\nALL: 2001:db8::1", "192.0.2.1 192.0.2.2 2001:db8::/32 +192.0.2.3 2001:db8::1 bad:4"},
		{"ipset", "", "create bad hash:net family inet\nadd bad 192.0.2.0/24 timeout 5\nadd bad 192.0.2.7 nomatch\nadd whitelist_v4 192.0.2.8\n", "192.0.2.0/24 skip:3 skip:4"},
		{"marked", "", "192.0.2.1 whitelist\n192.0.2.2,block\n192.0.2.3;Allow\n", "192.0.2.2 skip:1 skip:3"},
		{"a line of several", "", "192.0.2.1\n192.0.2.2 192.0.2.3\n192.0.2.4\n", "192.0.2.1 192.0.2.4 bad:2"},
		{"lines of several", "", "192.0.2.1 198.51.100.7\n192.0.2.2 203.0.113.3\n", "!--column"},
		{"private", "", "0.0.0.0/0\n100.64.0.1\n::1\nfd00::1\n::ffff:10.0.0.1\n9.0.0.0-10.0.0.0\n192.0.2.1", "192.0.2.1 skip:1 skip:2 skip:3 skip:4 skip:5 skip:6"},
		{"html", "", "<!DOCTYPE html>\n<p>Your address:\n192.0.2.1\n</p>", "!HTML"},
		{"json array", "", `["192.0.2.1", "x", "2001:db8::/32"]`, "192.0.2.1 2001:db8::/32 bad:1"},
		{"json document", "", "{\n \"ip\": \"192.0.2.1\"\n}", "!JSON"},
		{"wrapped array", "", `{"meta":{"n":1},"data":[{"ip":"192.0.2.1"}]}`, "192.0.2.1"},
		{"wrapped array of lifted bans", "", `{"deleted":[{"value":"192.0.2.1"}],"new":null}`, "!speaks against"},
		{"hosts file", "", "127.0.0.1 localhost\n255.255.255.255 broadcasthost\n0.0.0.0 ads.example.com\n", "!hosts file"},
		{"crowdsec, retyped", "", "ip,action,events_count,expiration\nIp:192.0.2.1,Ban.,1,4h\n", "192.0.2.1"},
		{"fields with names", "", "192.0.2.1 score=5\n", "192.0.2.1"},
		{"binary", "", "\x89PNG\r\n\x1a\n\x00\x00\x01", "!binary"},
		{"message", "", "Too many requests from 192.0.2.1\n", "!Too many requests"},
		{"words", "", "Not Found\n", "!Not Found"},
	})
}

func TestTables(t *testing.T) {
	runCases(t, "", []readCase{
		{"titles", "", "Report of May;;\n;;\nWann;Adresse;Grund\n1.5.2026;192.0.2.1;\"a;\nb\"\n;;\n;192.0.2.2;x\n2.5.2026;;x\n", "192.0.2.1 192.0.2.2 bad:8"},
		{"no header", "", "2026-01-01,192.0.2.1,ssh\n2026-01-02,192.0.2.2,scan of 192.0.2.9\n", "192.0.2.1 192.0.2.2"},
		{"blanks", "", "  12 192.0.2.1\n   3 192.0.2.2\n", "192.0.2.1 192.0.2.2"},
		{"commented header", "dst_ip", "# seen,src_ip,dst_ip\n1,192.0.2.1,192.0.2.2\n", "192.0.2.2"},
		{"two sides", "", "src,dst\n192.0.2.1,192.0.2.2\n", "!--column"},
		{"two sides, from and to", "", "from,to\n192.0.2.1,198.51.100.2\n", "!--column"},
		{"two sides, named", "SRC", "src,dst\n192.0.2.1,192.0.2.2\n", "192.0.2.1"},
		{"two sides, numbered", "2", "192.0.2.1,192.0.2.2\n", "192.0.2.2"},
		{"one column", "ip", "ip\n192.0.2.1\n", "192.0.2.1"},
		{"missing column", "addr", "n,ip\n1,192.0.2.1\n", `!"n", "ip"`},
		{"ends", "", "start_ip,end_ip\n192.0.2.1,192.0.2.9\n", "192.0.2.1-192.0.2.9"},
		{"ends of blocks", "", "192.0.2.0,192.0.2.255,US\n198.51.100.0,198.51.100.127,DE\n", "192.0.2.0/24 198.51.100.0/25"},
		{"ends, told", "1-2", "192.0.2.1,192.0.2.9\n", "192.0.2.1-192.0.2.9"},
		{"dshield", "", "Start\tEnd\tNetblock\tAttacks\n192.0.2.0\t192.0.2.255\t24\t9\n", "192.0.2.0/24"},
		{"netmask", "", "n,network,mask\n1,192.0.2.0,255.255.255.0\n", "192.0.2.0/24"},
		{"prefix length", "", "network,prefix_length\n192.0.2.0,25\n", "192.0.2.0/25"},
		{"families", "", "ipv4,ipv6\n192.0.2.1,\n,2001:db8::1\n", "192.0.2.1 2001:db8::1"},
		{"actions", "", "ip,action\n192.0.2.1,block\n192.0.2.2,ALLOW\n192.0.2.3,accept\n192.0.2.4,lifted\n", "192.0.2.1 skip:3 skip:4 skip:5"},
		{"actions in several words", "", "ip,fw_action\n192.0.2.1,allow_always\n192.0.2.2,Whitelist (office)\n192.0.2.3,block now\n", "192.0.2.3 skip:2 skip:3"},
		{"some blocks, some pairs", "", "192.0.2.0,192.0.2.255\n198.51.100.1,203.0.113.9\n", "!--column"},
		{"log", "", "May 1 sshd: Failed password from 192.0.2.1\nMay 1 sshd: Good password from 192.0.2.2\n", "!--column"},
		{"action first", "", "deny,192.0.2.1\nallow,192.0.2.2\n", "192.0.2.1 skip:2"},
		{"flags", "", "ip,isWhitelisted,active\n192.0.2.1,false,1\n192.0.2.2,true,1\n192.0.2.3,,0\n", "192.0.2.1 skip:3 skip:4"},
		{"header again", "", "n,ip\n1,192.0.2.1\nn,ip\n2,192.0.2.2\n", "192.0.2.1 192.0.2.2"},
		{"no addresses", "", "a,b\n1,2\n", "!no address"},
		{"json", "", `{"n":1,"peer":{"ip":"192.0.2.1"}}` + "\n{\"type\":\"metadata\"}\n{\"peer\":{\"ip\":\"x\"}}\n{\"peer\"\n", "192.0.2.1 bad:3 bad:4"},
		{"json array", "", "[{\"ip\":\"192.0.2.1\"},\n{\"ip\":\"192.0.2.2\",\"action\":\"captcha\"}]", "192.0.2.1 skip:2"},
		{"a first row with no address", "", "attacker,active\nnone,yes\n192.0.2.1,no\n192.0.2.2,yes\n", "192.0.2.2 skip:3 bad:2"},
		{"resaved comments", "", ", a list\n, of today\n192.0.2.1,REF\n", "192.0.2.1"},
		{"numbered after a time", "3", "2026-01-01 10:00 192.0.2.1\n", "192.0.2.1"},
		{"unnamed netmask", "", "x,192.0.2.0,255.255.255.0\n", "192.0.2.0/24"},
		{"json, two sides", "", `{"src":"192.0.2.1","dst":"192.0.2.2"}`, "!--column"},
		{"json, named", "dst", `{"src":"192.0.2.1","dst":"192.0.2.2"}`, "192.0.2.2"},
		{"json, allowed", "", `{"ip":"192.0.2.1","list":"whitelist"}`, "skip:1"},
		{"json, allowed past the head", "", `{"ip":"192.0.2.1"}` + strings.Repeat("\n{}", table.HeadLines) + "\n" + `{"ip":"192.0.2.2","rule":{"action":"pass"}}`, "192.0.2.1 skip:1002"},
		{"iptables", "", "-A INPUT -s 192.0.2.1/32 -j DROP\n-A INPUT -s 192.0.2.2/32 -j ACCEPT\n", "192.0.2.1 skip:2"},
		{"json on one line", "", `{"you":"192.0.2.9","data":["192.0.2.1","192.0.2.2"]}`, "!JSON document"},
	})
}

func TestIDs(t *testing.T) {
	runCases(t, ban.User, []readCase{
		{"list", "", "# spam\nalice\nJohn Smith\nbob#12\nauth0|7\n007\ncarol # x\n", "alice John Smith bob#12 auth0|7 007 carol"},
		{"doubts", "", "alice\n#bob\nDoe, John\n1.23E+18\ndan #x\n\"#bob\"\n\" Doe, \"\"J\"\n", `alice #bob  Doe, "J bad:2 bad:3 bad:4 bad:5`},
		{"title", "", "Banned users\nalice\nbob\n", "alice bob bad:1"},
		{"fractions and totals", "", "user_id,n\n1,1\n2,1\n3.0,1\nTotal,3\n", "1 2 bad:4 bad:5"},
		{"names", "", "John Smith\nJane Doe\n", "John Smith Jane Doe"},
		{"bars", "", "auth0|1\nauth0|2\n", "auth0|1 auth0|2"},
		{"header", "", "Banned users\n\nUser ID\n7\n", "7"},
		{"header word as an id", "", "alice\nuser\n", "alice user"},
		{"unknown header", "", "Kunde\n1\n2\n", "1 2 bad:1"},
		{"named header", "kunde", "Kunde\nalice\n", "alice"},
		{"header of another kind", "", "device_id\nabc\n", "!--column"},
		{"table", "", "id,user_id,reason\n1,alice,x\n2,\"Doe, J\",y\n3,Doe, J,y\n4,#bob,z\n", "alice Doe, J #bob bad:4"},
		{"id first", "", "user;n\n#bob;1\n", "#bob"},
		{"kinds", "", "id,type,value,status\n1,user,alice,1\n2,ip,192.0.2.1,1\n3,user,bob,0\n", "alice skip:3 skip:4"},
		{"unclear", "", "a,b\n1,2\n", "!--column"},
		{"id or name", "", "id,name\n1,alice\n", "!--column"},
		{"numbers and words", "", "1 spam\n2 fraud\n", "!--column"},
		{"numbered", "2", "x,alice\ny,bob\n", "alice bob"},
		{"numbered, with a header", "1", "Kunde,Grund\n1,x\n2,y\n", "1 2"},
		{"kind as data", "2", "user,alice\nuser,bob\n", "alice bob"},
		{"json", "", `{"user_id":18446744073709551615}` + "\n" + `{"user_id":" a\n"}` + "\n" + `{"count":2}`, "18446744073709551615  a\n"},
		{"html", "", "<html>\n<body>no</body>", "!HTML"},
	})
}

func TestExportsAsResaved(t *testing.T) {
	const header = "kind,value,action,source,reason,operator,created,expires\n"
	runCases(t, "", []readCase{
		{"no rows", "", header, ""},
		{"private", "", header + "ip,10.0.0.1,ban,,,,,\n", "10.0.0.1"},
		{"typed by hand", "", "kind,value\nip,10.0.0.1\nuser,alice\n", "alice skip:2"},
		{"rounded", "", header + "user,1.23E+18,ban,,,,,\nuser,1234567890123450000,ban,,,,,\nuser,'007,allow,,,,,\n", "+007 bad:2 bad:3"},
		{"bad notes", "", header + "user,a,remove,,,,,\nuser,b,ban,'\\x0a,,,,\nuser,c,ban,,,,,30\nuser,d,ban\nuser,e,ban,,,,,\n", "e bad:2 bad:3 bad:4 bad:5"},
		{"day or month", "", header + "user,a,ban,,,,,\nuser,b,ban,,,,,01/02/2027\n", "!ambiguous"},
	})

	entries, _, err := readAll("Bans\nKind;Value;Action;Source;Reason;Operator;Created;Expires\nUSER;a;Ban;;;;01/02/2026 00:00;\nuser;b;ban;;;;;13/02/2026\n", Options{})
	if err != nil || len(entries) != 2 {
		t.Fatal(entries, err)
	}
	for i, want := range []ban.Note{
		{Action: ban.Ban, Source: "feed", Created: 1769904000000, Expires: ban.Never},
		{Action: ban.Ban, Source: "feed", Created: 1000, Expires: 1770940800000},
	} {
		if *entries[i].Note != want {
			t.Errorf("note %d is %+v, want %+v", i, *entries[i].Note, want)
		}
	}
}

func TestEqualNotesAreShared(t *testing.T) {
	for _, text := range []string{
		"192.0.2.1 # a\nallow 192.0.2.2;\ndeny 192.0.2.3;\n",
		"kind,value,reason\nuser,a,x\nuser,b,y\nuser,c,x\n",
	} {
		entries, _, err := readAll(text, Options{})
		if err != nil || len(entries) != 3 || entries[0].Note != entries[2].Note || entries[0].Note == entries[1].Note {
			t.Errorf("%q: %v, %v", text, entries, err)
		}
	}
}

func TestGuardOptions(t *testing.T) {
	protected := []netip.Prefix{netip.MustParsePrefix("::ffff:198.51.100.0/120")}
	for want, options := range map[string]Options{
		"192.0.2.1 skip:1 skip:2":            {Protected: protected},
		"10.0.0.1 198.51.100.7 192.0.2.1":    {Protected: protected, KeepPrivate: true},
		"+10.0.0.1 +198.51.100.7 +192.0.2.1": {Protected: protected, Note: ban.Note{Action: ban.Allow}},
	} {
		entries, summary, err := readAll("10.0.0.1\n198.51.100.7\n192.0.2.1\n", options)
		if got := outcome(entries, summary); err != nil || got != want {
			t.Errorf("got %q, %v, want %q", got, err, want)
		}
	}
}

func TestRemarksAreBounded(t *testing.T) {
	_, s, err := readAll(strings.Repeat("10.0.0.1\nx.y\n", 150), Options{})
	if err != nil || s.Skipped != 150 || s.Bad != 150 || len(s.Skips) != 100 || len(s.Faults) != 100 {
		t.Errorf("%+v, %v", s, err)
	}
}

func TestFailures(t *testing.T) {
	failure := errors.New("failure")
	accept := func(ban.Entry) error { return nil }
	for _, text := range []string{"192.0.2.1\n192.0.2.2\n", "n,ip\n1,192.0.2.1\n2,192.0.2.2\n", "{\"ip\":\"192.0.2.1\"}\n{\"ip\":\"192.0.2.2\"}\n"} {
		calls := 0
		if _, err := Read(strings.NewReader(text), Options{}, func(ban.Entry) error { calls++; return failure }); !errors.Is(err, failure) || calls != 1 {
			t.Errorf("%q: %d calls, %v", text, calls, err)
		}
		if _, err := Read(io.MultiReader(strings.NewReader(text), iotest.ErrReader(failure)), Options{}, accept); !errors.Is(err, failure) {
			t.Errorf("%q, cut short: %v", text, err)
		}
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, _ = io.WriteString(w, text)
		_ = w.Close()
		if entries, _, err := readAll(packed.String(), Options{}); err != nil || len(entries) != 2 {
			t.Errorf("%q, gzipped: %v, %v", text, entries, err)
		}
		if _, _, err := readAll(packed.String()[:packed.Len()-6], Options{}); !errors.Is(err, fault.ErrInvalid) {
			t.Errorf("%q, gzipped and cut short: %v", text, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, text := range []string{"192.0.2.1 - 192.0.2.9,000\n", "a;ip\n1;::1\n", "{\"id\":[1]}\n", "kind,value\nuser,'\\x00\n", "ALL: [::2]:allow\nadd a 1.1.1.1", "t x\n\nuser id\n\"a\" # b"} {
		f.Add(text, "")
		f.Add(text, "2")
	}
	f.Fuzz(func(t *testing.T, text, column string) {
		for _, kind := range []ban.Kind{"", ban.User} {
			entries, _, err := readAll(text, Options{Kind: kind, Column: column})
			if err != nil && !errors.Is(err, fault.ErrInvalid) {
				t.Errorf("error of no kind: %v", err)
			}
			for _, entry := range entries {
				if !entry.Key.Valid() || entry.Check() != nil {
					t.Errorf("invalid entry %q %+v", entry.Key, entry.Note)
				}
			}
		}
	})
}

func BenchmarkReadMillion(b *testing.B) {
	for _, shape := range []struct{ name, header, line string }{
		{"plain", "", "%s\n"}, {"counts", "", "%s\t3\n"}, {"cidr", "", "%s/30\n"}, {"comments", "", "%s ; REF1\n"}, {"nginx", "", "deny %s;\n"},
		{"csv", "score,ip,country\n", "9,%s,US\n"}, {"jsonl", "", `{"ip":"%s","n":1}` + "\n"},
		{"export", strings.Join(exportHeader, ",") + "\n", "ip,%s,ban,feed,,,2026-01-01T00:00:00.000Z,\n"},
	} {
		b.Run(shape.name, func(b *testing.B) {
			text := []byte(shape.header)
			for i := range uint32(1_000_000) {
				n := i * 2654435761
				text = fmt.Appendf(text, shape.line, netip.AddrFrom4([4]byte{byte(n >> 24), byte(n >> 16), byte(n >> 8), byte(n)}))
			}
			b.ReportAllocs()
			for b.Loop() {
				if s, err := Read(bytes.NewReader(text), Options{KeepPrivate: shape.name != "plain"}, func(ban.Entry) error { return nil }); err != nil || s.Bad > 0 {
					b.Fatal(s, err)
				}
			}
		})
	}
}

func TestAColumnOfExpiriesIsNotPassedOverInSilence(t *testing.T) {
	_, summary, err := readAll("IP,Expires At\n11.0.0.1,03/04/2027\n", Options{Kind: ban.IP})
	if notes := strings.Join(summary.Notes, "\n"); err != nil || !strings.Contains(notes, `"Expires At" is not read`) {
		t.Errorf("got the notes %q, and %v", notes, err)
	}
}
