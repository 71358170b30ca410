package promapi

import (
	"math"
	"runtime"
	"strconv"
	"sync"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
)

func (e *encoder) result(value parser.Value) {
	switch v := value.(type) {
	case promql.Matrix:
		e.matrix(v)
	case promql.Vector:
		e.list(len(v), func(i int) {
			buf := append(appendMetric(e.w.AvailableBuffer(), v[i].Metric), `,"value":`...)
			_, _ = e.w.Write(append(appendSample(buf, v[i].T, v[i].F), '}'))
		})
	default:
		e.marshalled(v)
	}
}

// piece is some of a matrix's samples: from an index of its first series, up to one of its last.
type piece struct {
	series    promql.Matrix
	from, end int
}

// cut divides a matrix into pieces whose text is a few hundred kilobytes.
func cut(matrix promql.Matrix) (pieces []piece) {
	const samplesPerPiece, samplesPerMetric = 8192, 4
	for from := 0; len(matrix) > 0; {
		n, room := 0, samplesPerPiece+from
		for ; n < len(matrix)-1 && room > len(matrix[n].Floats)+samplesPerMetric; n++ {
			room -= len(matrix[n].Floats) + samplesPerMetric
		}
		end := min(room, len(matrix[n].Floats))
		pieces = append(pieces, piece{matrix[:n+1], from, end})
		if end == len(matrix[n].Floats) {
			matrix, from = matrix[n+1:], 0
		} else {
			matrix, from = matrix[n:], end
		}
	}
	return pieces
}

// append puts a comma before each series.
func (p piece) append(buf []byte) []byte {
	for i, s := range p.series {
		from, end := 0, len(s.Floats)
		if i == 0 {
			from = p.from
		}
		if i == len(p.series)-1 {
			end = p.end
		}
		if from == 0 {
			buf = append(appendMetric(append(buf, ','), s.Metric), `,"values":[`...)
		}
		for j := from; j < end; j++ {
			if j > 0 {
				buf = append(buf, ',')
			}
			buf = appendSample(buf, s.Floats[j].T, s.Floats[j].F)
		}
		if end == len(s.Floats) {
			buf = append(buf, "]}"...)
		}
	}
	return buf
}

var spareTexts = sync.Pool{New: func() any { return new([]byte) }}

// matrix works out the text of a few pieces while it sends another, since that takes longer
// than most queries do. It stops if the client has gone.
func (e *encoder) matrix(matrix promql.Matrix) {
	const mostAhead = 8
	pieces, ahead := cut(matrix), min(runtime.GOMAXPROCS(0)+1, mostAhead)
	texts := make([]chan *[]byte, len(pieces))
	begin := func(i int) {
		text := spareTexts.Get().(*[]byte)
		*text = pieces[i].append((*text)[:0])
		texts[i] <- text
	}
	e.raw("[")
	var err error
	for i, begun := 0, 0; i < len(pieces) && err == nil; i++ {
		for ; begun < min(i+ahead, len(pieces)); begun++ {
			texts[begun] = make(chan *[]byte, 1)
			if begun > 0 {
				go begin(begun)
			}
		}
		skip := 0
		if i == 0 {
			begin(0)
			skip = len(",")
		}
		text := <-texts[i]
		_, err = e.w.Write((*text)[skip:])
		spareTexts.Put(text)
	}
	e.raw("]")
}

// appendMetric opens a series' object.
func appendMetric(buf []byte, metric labels.Labels) []byte {
	buf = append(buf, `{"metric":{`...)
	start := len(buf)
	metric.Range(func(l labels.Label) {
		if len(buf) > start {
			buf = append(buf, ',')
		}
		buf = appendJSON(append(appendJSON(buf, l.Name), ':'), l.Value)
	})
	return append(buf, '}')
}

// appendSample writes a time in seconds and a value in quotes, in Prometheus's notation.
func appendSample(buf []byte, millis int64, value float64) []byte {
	buf = append(buf, '[')
	if millis < 0 {
		buf, millis = append(buf, '-'), -millis
	}
	buf = strconv.AppendInt(buf, millis/1000, 10)
	if rest := millis % 1000; rest != 0 {
		buf = append(buf, '.', byte('0'+rest/100), byte('0'+rest/10%10), byte('0'+rest%10))
	}
	format := byte('f')
	if size := math.Abs(value); size != 0 && (size < 1e-6 || size >= 1e21) {
		format = 'e'
	}
	return append(strconv.AppendFloat(append(buf, `,"`...), value, format, -1, 64), `"]`...)
}
