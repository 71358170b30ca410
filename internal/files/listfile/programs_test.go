package listfile

import (
	"strings"
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

const (
	rawDecisions = `id,source,ip,reason,action,country,as,events_count,expiration,simulated,alert_id
1,crowdsec,Ip:2001:db8::1,ssh-bf,ban,US,"64500 Acme, Inc",6,1h0m1.5s,false,1
2,cscli,Range:192.0.2.0/24,manual,ban,,,1,24h,false,2
3,crowdsec,Ip:198.51.100.1,probe,captcha,,,6,1h,false,3
4,crowdsec,Ip:198.51.100.2,probe,ban,,,6,1h,true,4
5,cscli,Country:XX,manual,ban,,,1,1h,false,5
`
	humanDecisions = `+----+----------+--------------------+--------+------------+------------+--------+------------+
| ID |  Source  |    Scope:Value     | Reason |   Action   |     AS     | Events | expiration |
+----+----------+--------------------+--------+------------+------------+--------+------------+
| 1  | crowdsec | Ip:2001:db8::1     | ssh-bf | ban        | 64500 Acme | 6      | 1h0m1.5s   |
|    |          |                    |        |            | Inc        |        |            |
| 2  | cscli    | Range:192.0.2.0/24 | manual | ban        |            | 1      | 24h        |
| 3  | crowdsec | Ip:198.51.100.1    | probe  | captcha    |            | 6      | 1h         |
| 4  | crowdsec | Ip:198.51.100.2    | probe  | (simul)ban |            | 6      | 1h         |
| 5  | cscli    | Country:XX         | manual | ban        |            | 1      | 1h         |
+----+----------+--------------------+--------+------------+------------+--------+------------+
2 duplicated entries skipped
`
	alerts = `[
 {"decisions": [
   {"duration": "1h0m1.5s", "scenario": "ssh-bf", "scope": "Ip", "simulated": false, "type": "ban", "value": "2001:db8::1"},
   {"duration": "24h", "scenario": "manual", "scope": "Range", "type": "ban", "value": "192.0.2.0/24"},
   {"duration": "1h", "scenario": "probe", "scope": "Ip", "type": "captcha", "value": "198.51.100.1"}
  ], "scenario": "ssh-bf", "source": {"ip": "203.0.113.1", "range": "203.0.113.0/24"}},
 {"decisions": null, "scenario": "probe", "source": {"ip": "203.0.113.2"}},
 {"decisions": [{"duration": "1h", "scope": "Ip", "type": "ban", "value": "198.51.100.2"}], "scenario": "probe", "simulated": true},
 {"decisions": [{"duration": "1h", "scope": "Country", "type": "ban", "value": "XX"}], "scenario": "manual"}
]`
)

// terms spells each entry with its reason, and how long after the import it expires.
func terms(entries []ban.Entry) string {
	var parts []string
	for _, e := range entries {
		term := "never"
		if e.Expires != ban.Never {
			term = (time.Duration(e.Expires-feed.Created) * time.Millisecond).String()
		}
		parts = append(parts, e.Key.Value()+" "+e.Reason+" "+term)
	}
	return strings.Join(parts, "; ")
}

func TestCrowdSec(t *testing.T) {
	for _, text := range []string{rawDecisions, humanDecisions, alerts} {
		for _, column := range []string{"", "ip"} {
			entries, s, err := readAll(text, Options{Column: column})
			if err != nil || terms(entries) != "2001:db8::1 ssh-bf 1h0m1.5s; 192.0.2.0/24 manual 24h0m0s" || s.Skipped != 3 || s.Bad != 0 || s.Format != "crowdsec" {
				t.Fatalf("%.40q: got %s, %+v, %v", text, terms(entries), s, err)
			}
			for i, why := range []string{`"captcha", not a ban`, "simulated", `scope "Country"`} {
				if !strings.Contains(s.Skips[i].Text, why) {
					t.Errorf("%.40q: got %q; want %q", text, s.Skips[i].Text, why)
				}
			}
		}
	}
	header, _, _ := strings.Cut(rawDecisions, "\n")
	runCases(t, "", []readCase{
		{"none", "", header, ""},
		{"private and spoilt", "", header + "\n1,c,Ip:10.0.0.1,r,ban,,,1,1h,false,1\n2,c,Ip:192.0.2.1,r,ban,,,1,soon,false,2\n3,c,Ip:192.0.2.2,r,ban,,A, B,1,1h,true,3", "skip:2 bad:3 bad:4"},
		{"local API", "", `[{"duration":"1h","scenario":"s","scope":"Ip","type":"ban","value":"192.0.2.1"}]`, "192.0.2.1"},
	})
	runCases(t, ban.User, []readCase{{"users", "", header + "\n1,c,username:bob,r,ban,,,1,1h,false,1\n2,c,Ip:192.0.2.1,r,ban,,,1,1h,false,2", "bob skip:3"}})
}

func TestFail2ban(t *testing.T) {
	const status = "Status for the jail: sshd\n|- Filter\n|  `- Journal matches:\tHOST=203.0.113.1\n`- Actions\n   |- Total banned:\t2\n   `- Banned IP list:\t"
	for text, want := range map[string]string{
		"192.0.2.1 198.51.100.7 2001:db8::1\n":                              "192.0.2.1  never; 198.51.100.7  never; 2001:db8::1  never",
		"192.0.2.1,198.51.100.7,192.0.2.3":                                  "192.0.2.1  never; 198.51.100.7  never; 192.0.2.3  never",
		"192.0.2.1 198.51.100.7\n":                                          "192.0.2.1  never; 198.51.100.7  never",
		"192.0.2.0 255.255.255.0\n":                                         "192.0.2.0/24  never",
		"['192.0.2.1']\n":                                                   "192.0.2.1  never",
		"[{'sshd': ['192.0.2.1']}, {'idle': []}, {'web': ['192.0.2.2']}]\n": "192.0.2.1 sshd never; 192.0.2.2 web never",
		status + "192.0.2.1 192.0.2.2\n":                                    "192.0.2.1 sshd never; 192.0.2.2 sshd never",
		status + "\n":                                                       "",

		"192.0.2.1 \t1970-01-01 01:00:01 + 600 = 1970-01-01 01:10:01\n192.0.2.2 \t1970-01-01 01:00:01 + -1 = 9999-12-31 23:59:59\n": "192.0.2.1  10m0s; 192.0.2.2  never",
	} {
		entries, s, err := readAll(text, Options{Zone: time.FixedZone("", 3600)})
		if err != nil || terms(entries) != want || s.Bad != 0 {
			t.Errorf("%q: got %s, %+v, %v; want %s", text, terms(entries), s, err, want)
		}
	}
}

func TestAdviceLeadsToNoWrongBan(t *testing.T) {
	for text, wrong := range map[string]string{
		"192.0.2.1,198.51.100.7\n192.0.2.2,203.0.113.3\n":                        "1-2",
		"192.0.2.1 192.0.2.2 192.0.2.3\n192.0.2.4 192.0.2.5 192.0.2.6\n":         "1-2",
		"These IP addresses/networks are ignored:\n|- 192.0.2.1\n`- 192.0.2.2\n": "--column",
	} {
		entries, _, err := readAll(text, Options{})
		if err == nil || len(entries) > 0 || strings.Contains(err.Error(), wrong) {
			t.Errorf("%q: got %s, %v; want a refusal without %q", text, terms(entries), err, wrong)
		}
	}
	runCases(t, "", []readCase{{"narrow pairs", "", "192.0.2.1,192.0.2.9\n", "!--column 1-2"}})
	runCases(t, ban.User, []readCase{{"follows", "", "Account address,Show boosts\nbob@x.org,true\n", "!someone follows"}})
}
