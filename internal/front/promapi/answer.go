package promapi

import (
	"bufio"
	"encoding/json"
	"math"
	"net/http"
	"strconv"

	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
)

// answer is a success. It is encoded as it is sent, since the text of a large one
// is several times the size of its samples.
type answer struct {
	data            func(*encoder)
	warnings, infos []string
	// close, if set, frees what data reads.
	close func()
}

// truncate cuts items to a limit, unless that is zero, and warns of it.
func truncate[S ~[]T, T any](a *answer, items S, limit int) S {
	if limit == 0 || len(items) <= limit {
		return items
	}
	a.warnings = append(a.warnings, "results truncated due to limit")
	return items[:limit]
}

func (a answer) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	out := &encoder{bufio.NewWriterSize(w, 32<<10)}
	out.raw(`{"status":"success","data":`)
	a.data(out)
	if len(a.warnings) > 0 {
		out.raw(`,"warnings":`)
		out.marshalled(a.warnings)
	}
	if len(a.infos) > 0 {
		out.raw(`,"infos":`)
		out.marshalled(a.infos)
	}
	out.raw("}")
	_ = out.w.Flush()
}

// encoder ignores errors, which mean only that the client has gone.
type encoder struct{ w *bufio.Writer }

func (e *encoder) raw(text string) { _, _ = e.w.WriteString(text) }

func (e *encoder) marshalled(v any) {
	text, _ := json.Marshal(v) // Strings, labels and statistics always can be.
	_, _ = e.w.Write(text)
}

func (e *encoder) list(n int, item func(i int)) {
	e.raw("[")
	for i := range n {
		if i > 0 {
			e.raw(",")
		}
		item(i)
	}
	e.raw("]")
}

func (e *encoder) result(value parser.Value) {
	switch v := value.(type) {
	case promql.Matrix:
		e.list(len(v), func(i int) {
			e.raw(`{"metric":`)
			e.marshalled(v[i].Metric)
			e.raw(`,"values":`)
			points := v[i].Floats
			e.list(len(points), func(j int) { e.sample(points[j].T, points[j].F) })
			e.raw("}")
		})
	case promql.Vector:
		e.list(len(v), func(i int) {
			e.raw(`{"metric":`)
			e.marshalled(v[i].Metric)
			e.raw(`,"value":`)
			e.sample(v[i].T, v[i].F)
			e.raw("}")
		})
	default:
		e.marshalled(v)
	}
}

// sample writes a time in seconds and a value in quotes, in Prometheus's notation.
func (e *encoder) sample(millis int64, value float64) {
	buf := append(e.w.AvailableBuffer(), '[')
	if millis%1000 == 0 {
		buf = strconv.AppendInt(buf, millis/1000, 10)
	} else {
		buf = strconv.AppendFloat(buf, float64(millis)/1000, 'f', 3, 64)
	}
	format := byte('f')
	if size := math.Abs(value); size != 0 && (size < 1e-6 || size >= 1e21) {
		format = 'e'
	}
	buf = strconv.AppendFloat(append(buf, `,"`...), value, format, -1, 64)
	_, _ = e.w.Write(append(buf, `"]`...))
}
