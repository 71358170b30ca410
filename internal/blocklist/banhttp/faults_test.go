package banhttp_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/blocklist/banhttp"
)

func TestAFloodOfNamesIsNotedWithinBounds(t *testing.T) {
	var log bytes.Buffer
	faults := banhttp.NewFaults(slog.New(slog.NewTextHandler(&log, nil)))
	for i := range 10_000 {
		faults.Note(banhttp.NoList, fmt.Sprint(i, strings.Repeat("x", 1000)))
	}
	faults.Note(banhttp.NoVisitor, "10.0.0.1")
	if noted := faults.Within(time.Hour); len(noted) != 10 || noted[0].About != "" || noted[9].About != "10.0.0.1" {
		t.Errorf("noted %+v", noted)
	}
	if lines := strings.Count(log.String(), "\n"); lines != 10 || log.Len() > 4000 {
		t.Errorf("logged %d lines, of %d bytes", lines, log.Len())
	}
}
