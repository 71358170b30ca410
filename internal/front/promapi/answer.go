package promapi

import (
	"bufio"
	"encoding/json"
	"net/http"
	"sync"
)

// answer is a success. It is encoded as it is sent, since the text of a large one
// is several times the size of its samples.
type answer struct {
	data            func(*encoder)
	warnings, infos []string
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
	out := spareEncoders.Get().(*encoder)
	out.w.Reset(w)
	defer spareEncoders.Put(out)
	defer out.w.Reset(nil)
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

var spareEncoders = sync.Pool{New: func() any { return &encoder{bufio.NewWriterSize(nil, 32<<10)} }}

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
