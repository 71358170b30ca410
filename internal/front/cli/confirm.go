package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// confirm asks the person at the terminal, and reports whether they said yes. Where
// the input is no terminal or a program reads the output, it asks nothing and reads nothing.
func (a *app) confirm(ctx context.Context, question string) bool {
	file, isFile := a.Stdin.(*os.File)
	if a.settings.json || !isFile || !term.IsTerminal(int(file.Fd())) {
		return false
	}
	fmt.Fprintf(a.Stderr, "%s [y/N] ", question)
	input := a.openInput(ctx, standardInput, io.Discard)
	defer input.Close()
	answer, _ := bufio.NewReader(input).ReadString('\n') // No answer is a no.
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}
