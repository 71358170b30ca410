package faults

import (
	"strings"
	"testing"
	"time"
)

func TestTheCheckerTellsEachKindOfAnomaly(t *testing.T) {
	l := newLedger("test")
	l.send(contents{"kept": "1", "replaced": "1", "removed": "1"}).acknowledge()
	l.send(contents{"replaced": "2", "removed": ""}).acknowledge()
	l.send(contents{"doubtful": "1", "refused": "1"}).record(func(key string) outcome {
		return map[string]outcome{"doubtful": unknown, "refused": notStored}[key]
	})
	began := time.Now().Add(time.Millisecond)
	for _, c := range []struct{ key, value, want string }{
		{"doubtful", "1", ""},
		{"doubtful", "", ""},
		{"kept", "", "lacks a write"},
		{"replaced", "1", "lacks a write"},
		{"removed", "1", "lacks a write"},
		{"kept", "2", "no write stored"},
		{"refused", "1", "no write stored"},
		{"stranger", "1", "no write stored"},
	} {
		read := contents{"kept": "1", "replaced": "2"}
		read[c.key] = c.value
		anomalies := l.check(read, began, began)
		if len(anomalies) != min(len(c.want), 1) || c.want != "" && !strings.Contains(anomalies[0].String(), c.want) {
			t.Errorf("with %s as %q, the anomalies are %v", c.key, c.value, anomalies)
		}
	}
}
