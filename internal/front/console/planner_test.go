package console_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/redoubt/redoubt/plan"
)

func TestPlanner(t *testing.T) {
	s := serve(t)
	b := s.open(t, "400")
	b.visit("planner")
	b.fill("#plan-series", "20")
	b.fill("#plan-rollup", "1m:30d, 1h:1y")
	b.fill("#plan-price", "3")
	b.click(".check", "plain Redis commands")
	b.click("#calculate", "")

	var forecast plan.Forecast
	reply := s.call("GET /v1/plan/series?series=20&interval=10s&retention=30d&reach=7d&rollup=1m:30d&rollup=1h:1y&price=3&plain-readers=true", "", 200)
	b.must(json.Unmarshal([]byte(reply), &forecast))
	b.see("#forecast", forecast.Workload, forecast.Recommendation.Command, "Only Redoubt reads it")
	b.count(".options .bar", 2*len(forecast.Candidates))
	best := forecast.Candidate(forecast.Recommendation.Candidate)
	b.see(".options tr:has(.badge)", best.Name, fmt.Sprintf("%.2f", best.MonthlyCost))
	b.until(`document.querySelector(".options tr:last-child td:nth-child(3) i").style.width === "100%"`)

	b.fill("#plan-interval", "often")
	b.press(kb.Enter)
	b.see(".failure", "often")
	b.back()
	b.until(`document.querySelector("#plan-interval").value === "10s" && document.querySelector(".advice")`)

	for title, want := range map[string]string{"Blocklist": "redoubt block create", "Follow graph": "redoubt graph create", "Redis or SQL?": "maxmemory-policy"} {
		b.click(".tabs a", title)
		b.see("#forecast", want, "Memory and cost by option")
	}

	// The API refuses a parameter that it does not know, so this checks every question's name.
	const askAll = `import("./console/planner/questions.js").then(({subjects, hosting}) => Promise.all(subjects.map(({route, questions}) =>
		fetch("v1/plan/" + route + "?" + [...questions, ...hosting].map(q => q.name + "=true").join("&")).then(reply => reply.text()))))
		.then(replies => replies.filter(text => text.includes("not a parameter")).join())`
	if refused := evaluate[string](b, askAll); refused != "" {
		t.Error(refused)
	}
}

func TestPlannerKeepsItsInput(t *testing.T) {
	b := serve(t).open(t, "400")
	b.visit("planner")
	b.fill("#plan-price", "3")
	b.press(kb.Enter)
	b.until(`location.hash.includes("price=3")`)
	b.fill("#plan-series", "77") // It is not sent.
	b.click(".tabs a", "Follow graph")
	b.has("#plan-users", "10M")
	b.has("#plan-price", "3")

	for _, box := range []string{"#plan-users", "#plan-follows", "#plan-price"} {
		b.fill(box, "")
	}
	b.press(kb.Enter)
	b.marks("#plan-users", "the number of users is missing")
	b.click(".tabs a", "Time series")
	b.has("#plan-series", "77")
	b.click(".tabs a", "Follow graph")
	b.has("#plan-users", "")
	b.visit(evaluate[string](b, "location.hash.slice(2)"))
	b.has("#plan-users", "")
}

func TestPlannerMarksTheField(t *testing.T) {
	b := serve(t).open(t, "400")
	b.visit("planner")
	const series, graph = "series&series=10&interval=1s&", "graph&users=10&"
	for query, field := range map[string]string{
		"series&series=10": "interval", "series&series=10&interval=often": "interval", series + "reach=200y": "reach",
		series + "rollup=1m": "rollup", series + "rollup=1h:1m": "rollup", series + "headroom=20": "headroom", series + "price=1&node-price=1": "node-price",
		graph: "follows", graph + "follows=10": "follows", "blocklist": "entries", "blocklist&entries=10&highest-id=5": "highest-id",
		"choose": "loss", "choose&preset=carts&size=9EB": "size", "choose&preset=carts&budget=1e30": "budget",
	} {
		b.follow("planner?plan=" + query)
		b.marks("#plan-"+field, "")
	}
}
