package keyspace

import (
	"encoding/hex"
	"strings"
	"unicode/utf8"

	"github.com/redoubt/redoubt/internal/series/labels"
)

// marker, with two hex digits, stands for a byte that a series' name or label cannot hold.
// Alone, it stands for the empty key.
const marker = "␛"

// Escape returns the series' name for a key. It is the key itself, unless that is empty, has a NUL
// byte or the marker, or is not UTF-8. Keys with the same hash tag still have the same one.
func Escape(key string) string {
	if key == "" {
		return marker
	}
	if utf8.ValidString(key) && !strings.Contains(key, labels.Separator) && !strings.Contains(key, marker) {
		return key
	}
	var escaped []byte
	for key != "" {
		r, size := utf8.DecodeRuneInString(key)
		if r == 0 || r == utf8.RuneError && size == 1 || key[:size] == marker {
			size = 1
			escaped = hex.AppendEncode(append(escaped, marker...), []byte(key[:1]))
		} else {
			escaped = append(escaped, key[:size]...)
		}
		key = key[size:]
	}
	return string(escaped)
}

// escapeLabel also keeps a label from being taken for the series' name.
func escapeLabel(name string) string {
	if name == labels.NameLabel {
		return marker + hex.EncodeToString([]byte(name[:1])) + name[1:]
	}
	return Escape(name)
}

// unescape is the inverse of Escape and escapeLabel.
func unescape(name string) string {
	if name == marker {
		return ""
	}
	if !strings.Contains(name, marker) {
		return name
	}
	parts := strings.Split(name, marker)
	for i, part := range parts[1:] {
		if b, err := hex.DecodeString(part[:min(2, len(part))]); err == nil && len(b) == 1 {
			parts[i+1] = string(b) + part[2:]
		} else {
			parts[i+1] = marker + part
		}
	}
	return strings.Join(parts, "")
}
