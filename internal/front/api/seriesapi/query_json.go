package seriesapi

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
)

// rowsPerPart is how many points or buckets are encoded at once.
const rowsPerPart = 1024

// WriteJSON writes what a [json.Encoder] would, but in parts. So it stops when w fails, as
// it does once a caller has gone.
func (a Answer) WriteJSON(w io.Writer) error {
	const opening = `{"series":[`
	out, all := bufio.NewWriterSize(w, 32<<10), a.Series
	a.Series = []SeriesAnswer{}
	_, _ = out.WriteString(opening) // out keeps its first error, and returns it from then on.
	for i, s := range all {
		if i > 0 {
			_ = out.WriteByte(',')
		}
		if err := s.writeJSON(out); err != nil {
			return err
		}
	}
	_, _ = out.Write(encodeLine(a)[len(opening):])
	return out.Flush()
}

func (s SeriesAnswer) writeJSON(out *bufio.Writer) error {
	_, _ = out.Write(bytes.TrimSuffix(encodeLine(s.Identity), []byte("}\n")))
	if len(s.Points) > 0 {
		writeList(out, "points", len(s.Points), func(from, to int) json.Marshaler { return s.Points[from:to] })
	}
	if b := s.Buckets; b != nil {
		writeList(out, "buckets", len(b.Starts), func(from, to int) json.Marshaler {
			part := Buckets{Aggregations: b.Aggregations, Starts: b.Starts[from:to]}
			for _, values := range b.Values {
				part.Values = append(part.Values, values[from:to])
			}
			return part
		})
	}
	return out.WriteByte('}')
}

// writeList writes a member whose array is joined from those of its parts, until out fails.
func writeList(out *bufio.Writer, name string, rows int, part func(from, to int) json.Marshaler) {
	_, err := out.WriteString(`,"` + name + `":[`)
	for from := 0; from < rows && err == nil; from += rowsPerPart {
		if from > 0 {
			_ = out.WriteByte(',')
		}
		array, _ := part(from, min(from+rowsPerPart, rows)).MarshalJSON() // Neither kind fails.
		_, err = out.Write(array[1 : len(array)-1])
	}
	_ = out.WriteByte(']')
}

func encodeLine[T Answer | Identity](value T) []byte {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // It has only strings, times and booleans.
	return line.Bytes()
}
