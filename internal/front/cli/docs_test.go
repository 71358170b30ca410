package cli_test

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/front/cli"
)

const checkout = "../../.."

var guides = []string{"docs/series.md", "docs/blocklists.md", "docs/graphs.md"}

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(checkout, path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// codeBlock is a fenced block of a page.
type codeBlock struct {
	language, text string
	// file is the name under which the sentence before the block says to save it.
	file string
}

var fence = regexp.MustCompile("(?s)(?:as `(\\S+)`:\n\n)?```(\\w*)\n(.*?)```")

// codeBlocks returns a page's blocks in order: those in the given languages, or all.
func codeBlocks(t *testing.T, page string, languages ...string) (blocks []codeBlock) {
	for _, match := range fence.FindAllStringSubmatch(readText(t, page), -1) {
		if len(languages) == 0 || slices.Contains(languages, match[2]) {
			blocks = append(blocks, codeBlock{file: match[1], language: match[2], text: match[3]})
		}
	}
	return blocks
}

// prose returns a page without its code, in which nothing is a link or a heading.
func prose(t *testing.T, page string) string {
	return fence.ReplaceAllString(readText(t, page), "")
}

// manualPages returns the path of every page under docs.
func manualPages() []string {
	pages, _ := fs.Glob(os.DirFS(checkout), "docs/*.md")
	nested, _ := fs.Glob(os.DirFS(checkout), "docs/*/*.md")
	return append(pages, nested...)
}

func TestREADMECodeIsARunningExample(t *testing.T) {
	example := strings.ReplaceAll(readText(t, "series/example_test.go"), "\n\t", "\n")
	for _, block := range codeBlocks(t, "README.md", "go") {
		if !strings.Contains(example, strings.TrimPrefix(block.text, "import ")) {
			t.Errorf("the example of the package series lacks this code of the README:\n%s", block.text)
		}
	}
}

// guideHeader has what the guides' code takes for granted.
const guideHeader = `package guides

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/series"
)

var (
	ctx      context.Context
	client   *redis.Client
	database *sql.DB
	tx       *sql.Tx
	file     io.Reader
	handler  http.Handler
	batch    []series.Sample
)
`

// Each guide becomes a function. Its blocks nest, so each can use or hide the variables of those before it.
func TestGuidesCodeCompiles(t *testing.T) {
	t.Parallel()
	source := guideHeader
	for _, page := range guides {
		blocks := codeBlocks(t, page, "go")
		source += "\nfunc _() error {\n"
		for _, block := range blocks {
			source += "{\n" + block.text
		}
		source += "return err\n" + strings.Repeat("}\n", len(blocks)+1)
	}
	path := filepath.Join(t.TempDir(), "guides.go")
	if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	if out, err := exec.CommandContext(t.Context(), "go", "build", path).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

// An sh block cannot be run here: it needs the reader's own servers, or it starts these very tests.
func TestCommandsThatAreOnlyShownExist(t *testing.T) {
	t.Parallel()
	makefile, word := readText(t, "Makefile"), regexp.MustCompile(`'[^']*'|\S+`)
	for _, page := range append([]string{"README.md", "docs/production.md", "docs/internals/developing.md"}, guides...) {
		for _, block := range codeBlocks(t, page, "sh") {
			for line := range strings.Lines(block.text) {
				words := word.FindAllString(line, -1)
				switch words[0] {
				case "make":
					if !strings.Contains(makefile, "\n"+words[1]+":") {
						t.Errorf("%s: the Makefile has no target %s", page, words[1])
					}
				case "redoubt":
					// Help comes only once the flags have parsed, and it names the command that was found.
					name := regexp.MustCompile(`^[a-z]+( [a-z]+\b){1,2}`).FindString(line)
					if help := printed(t, append(words[1:], "--help")...); !strings.Contains(help, "Usage:\n  "+name) {
						t.Errorf("%s: there is no such command or flag: %s", page, line)
					}
				}
			}
		}
	}
}

func TestContentsListEveryPage(t *testing.T) {
	contents := readText(t, "docs/README.md")
	for _, page := range manualPages() {
		if page != "docs/README.md" && !strings.Contains(contents, "]("+strings.TrimPrefix(page, "docs/")+")") {
			t.Errorf("docs/README.md does not link to %s", page)
		}
	}
}

func TestLinksBetweenDocsLeadSomewhere(t *testing.T) {
	punctuation, headings := regexp.MustCompile(`[^\w -]`), regexp.MustCompile(`(?m)^#+ (.*)$`)
	anchors := map[string][]string{}
	anchorsOf := func(page string) []string {
		if anchors[page] == nil {
			for _, heading := range headings.FindAllStringSubmatch(prose(t, page), -1) {
				anchors[page] = append(anchors[page], strings.ReplaceAll(strings.ToLower(punctuation.ReplaceAllString(heading[1], "")), " ", "-"))
			}
		}
		return anchors[page]
	}
	for _, page := range append(manualPages(), "README.md", "CHANGELOG.md") {
		for _, link := range regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`).FindAllStringSubmatch(prose(t, page), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(filepath.Join(checkout, target)); err != nil || link[2] != "" && !slices.Contains(anchorsOf(target), link[2]) {
				t.Errorf("%s links to %s, which is not there", page, link[0])
			}
		}
	}
}

// printed returns the standard output of a command that needs no Redis.
func printed(t *testing.T, args ...string) string {
	var out bytes.Buffer
	p := process("", args...)
	p.Stdout = &out
	cli.Run(t.Context(), p)
	return out.String()
}

func TestEveryCommandsHelpHasAnExample(t *testing.T) {
	if version := printed(t, "--version"); !strings.HasPrefix(version, "redoubt version ") {
		t.Errorf("--version prints %q", version)
	}
	member := regexp.MustCompile(`(?m)^  ([a-z][a-z-]*) +[A-Z]`)
	pending := []string{""}
	for i := 0; i < len(pending); i++ {
		help := printed(t, append(strings.Fields(pending[i]), "--help")...)
		if _, examples, _ := strings.Cut(help, "Examples:"); !strings.Contains(examples, "redoubt"+pending[i]) {
			t.Errorf("redoubt%s has no example:\n%s", pending[i], help)
		}
		_, members, _ := strings.Cut(help, "Available Commands:")
		for _, name := range member.FindAllStringSubmatch(members, -1) {
			if name[1] != "help" && name[1] != "completion" { // Cobra's, whose text shows their use.
				pending = append(pending, pending[i]+" "+name[1])
			}
		}
	}
	if len(pending) < 50 {
		t.Errorf("only these commands were found: %q", pending)
	}
}
