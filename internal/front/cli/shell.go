package cli

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/redoubt/redoubt/internal/front/api"
)

// A word may not start with =, which zsh would expand.
var plainWord = regexp.MustCompile(`^[\w@%+:,./-][\w@%+=:,./-]*$`)

// shellQuote returns the text that a POSIX shell reads as exactly this word.
func shellQuote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	if printable(word) == word {
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	// Such a word cannot be printed as it is, so its bytes are spelled in octal.
	var b strings.Builder
	for _, c := range []byte(word) {
		if c < ' ' || c > '~' || c == '\'' || c == '\\' {
			fmt.Fprintf(&b, `\%03o`, c)
		} else {
			b.WriteByte(c)
		}
	}
	return "$'" + b.String() + "'"
}

func shellWords(words []string) string { return strings.Join(api.Each(words, shellQuote), " ") }
