package cli_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/front/cli"
)

const checkout = "../../.."

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(checkout, path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// readmeBlock returns the last block of code in a language.
func readmeBlock(t *testing.T, language string) string {
	blocks := regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(readText(t, "README.md"), -1)
	return blocks[len(blocks)-1][1]
}

// Each command must succeed, on the private server, and print the lines that the README shows.
func TestREADMECommandsRun(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	for _, step := range strings.Split("\n"+readmeBlock(t, "console"), "\n$ ")[1:] {
		line, want, _ := strings.Cut(strings.TrimSpace(step), "\n")
		var stderr bytes.Buffer
		cmd := exec.CommandContext(t.Context(), "sh", "-c", line)
		cmd.Dir, cmd.Stderr = checkout, &stderr
		cmd.Env = append(os.Environ(), "REDOUBT_DATA="+data, "REDOUBT_REDIS=", "GORACE=atexit_sleep_ms=0")
		if got, err := cmd.Output(); err != nil || want != "" && strings.TrimSpace(string(got)) != want {
			t.Errorf("%s: %v\n%s%s", line, err, got, &stderr)
		}
	}
}

func TestREADMECodeIsARunningExample(t *testing.T) {
	if !strings.Contains(strings.ReplaceAll(readText(t, "series/example_test.go"), "\n\t", "\n"), readmeBlock(t, "go")) {
		t.Error("the README's code differs from the example of the package series")
	}
}

func TestLinksBetweenDocsLeadSomewhere(t *testing.T) {
	pages, _ := filepath.Glob(filepath.Join(checkout, "docs", "*.md"))
	nested, _ := filepath.Glob(filepath.Join(checkout, "docs", "*", "*.md"))
	pages = append(pages, nested...)
	punctuation, headings := regexp.MustCompile(`[^\w -]`), regexp.MustCompile(`(?m)^#+ (.*)$`)
	for _, page := range append(pages, filepath.Join(checkout, "README.md"), filepath.Join(checkout, "CHANGELOG.md")) {
		page, _ = filepath.Rel(checkout, page)
	links:
		for _, link := range regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`).FindAllStringSubmatch(readText(t, page), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(filepath.Join(checkout, target)); err == nil && link[2] == "" {
				continue
			} else if err == nil {
				for _, heading := range headings.FindAllStringSubmatch(readText(t, target), -1) {
					if strings.ReplaceAll(strings.ToLower(punctuation.ReplaceAllString(heading[1], "")), " ", "-") == link[2] {
						continue links
					}
				}
			}
			t.Errorf("%s links to %s, which is not there", page, link[0])
		}
	}
}

func TestEveryCommandsHelpHasAnExample(t *testing.T) {
	printed := func(args ...string) string {
		var out bytes.Buffer
		p := process("", args...)
		p.Stdout = &out
		cli.Run(t.Context(), p)
		return out.String()
	}
	if version := printed("--version"); !strings.HasPrefix(version, "redoubt version ") {
		t.Errorf("--version prints %q", version)
	}
	member := regexp.MustCompile(`(?m)^  ([a-z][a-z-]*) +[A-Z]`)
	pending := []string{""}
	for i := 0; i < len(pending); i++ {
		help := printed(append(strings.Fields(pending[i]), "--help")...)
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
