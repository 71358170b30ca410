package series

import "github.com/redoubt/redoubt/internal/series/point"

// FormatValue returns the shortest text from which [ParseValue] recovers every bit of v.
// A NaN other than that of math.NaN is written as NaN(0x7ff0000000000002).
func FormatValue(v float64) string { return point.FormatValue(v) }

// ParseValue reads a number, or any text that [FormatValue] writes.
func ParseValue(text string) (float64, error) { return point.ParseValue(text) }
