package cli

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestAShellReadsPrintedWordsBackExactly(t *testing.T) {
	words := []string{"--column", "", "a b", "it's", "$HOME", "`x`", "*", "~", "#", "=a", `a\n`, "two\nlines'\\7", "\x1b[2J", "\xff", "Größe", "\u202e"}
	output, err := exec.CommandContext(t.Context(), "bash", "-c", `printf '%s\0' `+printable(shellWords(words))).Output()
	if err != nil {
		t.Fatal(err)
	}
	got := strings.Split(strings.TrimSuffix(string(output), "\x00"), "\x00")
	if !slices.Equal(got, words) {
		t.Errorf("the shell read %q, want %q", got, words)
	}
}
