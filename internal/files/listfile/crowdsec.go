package listfile

import (
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/files/table"
)

// decision is what CrowdSec has decided about a value. Its term is the time that was
// left when the file was written.
type decision struct {
	scope, value, action, reason, term string
	simulated                          bool
}

// namesDecisions reports whether a header is that of "cscli decisions list", raw or for people.
func namesDecisions(c table.Columns) bool {
	return c.Index("action") >= 0 && c.Index("expiration") >= 0 && (c.Index("scopevalue") >= 0 || c.Index("ip") >= 0 && c.Index("eventscount") >= 0)
}

// isCrowdSec also knows the JSON of cscli, which has alerts with their decisions, and that
// of the local API, which has decisions alone.
func isCrowdSec(t *table.Reader) bool {
	if !t.IsJSON() {
		return namesDecisions(t.Columns)
	}
	rows, _ := t.Peek(1) // An error waits for Next to reach it.
	if len(rows) == 0 {
		return false
	}
	has := func(field string) bool { return gjson.Get(rows[0].Text, field).Exists() }
	return has("scenario") && (has("decisions") || has("scope") && has("duration"))
}

func (r *reader) readCrowdSec(t *table.Reader) error {
	r.Format = "crowdsec"
	r.Notef("each decision keeps its reason, and the time that it had left counts from now")
	if t.IsJSON() {
		return r.eachRow(t, r.addAlert)
	}
	target, action, reason := max(t.Index("ip"), t.Index("scopevalue")), t.Index("action"), t.Index("reason")
	term, simulated := t.Index("expiration"), t.Index("simulated")
	return r.eachRow(t, func(row table.Row) {
		cell := func(column int) string { return table.Cell(row.Cells, column) }
		// The table for people wraps long cells onto a second row, and may end in a count.
		if t.Separator == '|' && cell(target) == "" {
			return
		}
		d := decision{reason: cell(reason), term: cell(term)}
		d.scope, d.value, _ = strings.Cut(cell(target), ":")
		d.action, d.simulated = strings.CutPrefix(cell(action), "(simul)")
		if len(row.Cells) != len(t.Names) && table.Width(row.Cells) != table.Width(t.Names) {
			r.Reject(row.Line, fmt.Errorf("the row has %d cells and the header %d; export the decisions with -o json", len(row.Cells), len(t.Names)))
			return
		}
		d.simulated = d.simulated || yesWords.Has(cell(simulated))
		r.addDecision(row.Line, d)
	})
}

func (r *reader) addAlert(row table.Row) {
	alert := gjson.Parse(row.Text)
	decisions := []gjson.Result{alert}
	if !alert.Get("scope").Exists() {
		decisions = alert.Get("decisions").Array()
	}
	simulated := alert.Get("simulated").Bool()
	for _, d := range decisions {
		r.addDecision(row.Line, decision{
			scope: d.Get("scope").Str, value: d.Get("value").Str, action: d.Get("type").Str, reason: d.Get("scenario").Str,
			term: d.Get("duration").Str, simulated: simulated || d.Get("simulated").Bool(),
		})
	}
}

var scopeKinds = map[string]ban.Kind{"ip": ban.IP, "range": ban.IP, "username": ban.User}

func (r *reader) addDecision(line int, d decision) {
	key, badValue := ban.ParseKey(r.kind, d.value)
	term, badTerm := time.ParseDuration(d.term)
	switch {
	case d.value == "" || badTerm != nil:
		r.Reject(line, fmt.Errorf("%.60q for %.40q is not a decision such as Ip:192.0.2.1 for 4h; export the decisions again", d.scope+":"+d.value, d.term))
	case d.simulated:
		r.skip(line, fmt.Sprintf("the decision about %.60q is simulated", d.value))
	case table.Fold(d.action) != "ban":
		r.skip(line, fmt.Sprintf("the decision about %.60q is %.40q, not a ban", d.value, d.action))
	case scopeKinds[table.Fold(d.scope)] != r.kind:
		r.skip(line, fmt.Sprintf("the decision about %.60q has the scope %.40q, and --kind is %s", d.value, d.scope, r.kind))
	case badValue != nil:
		r.Reject(line, badValue)
	default:
		r.addBan(line, key, d.reason, r.options.Note.Created+max(term.Milliseconds(), 0))
	}
}
