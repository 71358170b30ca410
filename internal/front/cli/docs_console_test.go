package cli_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/testkit/testproc"
)

func TestTutorialWorksAsShown(t *testing.T) {
	testproc.SkipIfShort(t, "nginx")
	t.Parallel()
	follow(t, "docs/tutorial.md", t.TempDir())
}

func TestREADMEAndGuidesWorkAsShown(t *testing.T) {
	t.Parallel()
	for _, page := range append([]string{"README.md"}, guides...) {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			if err := os.CopyFS(filepath.Join(dir, "examples"), os.DirFS(filepath.Join(checkout, "examples"))); err != nil {
				t.Fatal(err)
			}
			follow(t, page, dir)
		})
	}
}

// follow does in dir what a page tells its reader to, on free ports in place of the
// page's. It saves the files and types the commands of the console blocks.
func follow(t *testing.T, page, dir string) {
	free := func() string { return net.JoinHostPort(testproc.Loopback, testproc.ReservePort(t)) }
	server, site := free(), free()
	ports := strings.NewReplacer("127.0.0.1:7379", server, "127.0.0.1:8080", site, "$ redoubt serve", "$ redoubt serve --listen "+server)
	terminal, typed := openTerminal(t, dir), 0
	for _, block := range codeBlocks(t, page) {
		text := ports.Replace(block.text)
		if block.file != "" {
			terminal.check(fmt.Sprintf("cat >%s <<'END'\n%sEND", block.file, text), "")
		}
		if block.language != "console" {
			continue
		}
		for _, step := range strings.Split("\n"+text, "\n$ ")[1:] {
			command, shown, _ := strings.Cut(strings.TrimRight(step, "\n"), "\n")
			terminal.check(command, shown)
			typed++
		}
	}
	if typed == 0 {
		t.Errorf("%s has no commands", page)
	}
}

// terminal is one shell, so a command sees the folder, variables and jobs that earlier ones left.
type terminal struct {
	t        *testing.T
	keys     io.Writer
	statuses *bufio.Reader
}

func openTerminal(t *testing.T, dir string) *terminal {
	shell := exec.Command("bash")
	shell.Dir, shell.Stderr = dir, t.Output()
	// Nothing else is inherited, so the developer's own REDOUBT_ settings and proxies stay out.
	shell.Env = []string{"PATH=" + os.Getenv("PATH") + ":/usr/sbin", "REDOUBT_DATA=" + t.TempDir(), "GORACE=atexit_sleep_ms=0"}
	keys, err := shell.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	statuses, err := shell.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := shell.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		keys.Close()
		_ = shell.Wait() // Its status is that of the last command.
	})
	// The shell's input ends even if the test is killed. Its jobs then stop cleanly, and the private server with them.
	// Curl leaves out its progress meter only at a terminal.
	fmt.Fprintln(keys, `trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT; curl() { command curl --silent --show-error "$@"; }`)
	return &terminal{t, keys, bufio.NewReader(statuses)}
}

// run types a command, and returns the file that gets both of its outputs.
func (term *terminal) run(command string) (output string, succeeded bool) {
	output = filepath.Join(term.t.TempDir(), "output")
	fmt.Fprintf(term.keys, "{ %s\n} >'%s' 2>&1 </dev/null; echo $?\n", command, output)
	status, err := term.statuses.ReadString('\n')
	if err != nil {
		term.t.Fatalf("the shell ended at %s: %v", command, err)
	}
	return output, status == "0\n"
}

// check ends the test unless a command prints what is shown, if anything is. It must
// succeed, or fail if an error is shown.
//
// A person types more slowly than a server starts or a ban reaches the gate. So check
// waits for a background job's output, and repeats a curl.
func (term *terminal) check(command, shown string) {
	want, wantSuccess := outputPattern(shown), !strings.HasPrefix(shown, "redoubt: ")
	background, request := strings.HasSuffix(command, "&"), strings.HasPrefix(command, "curl ")
	output, succeeded := term.run(command)
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		raw, err := os.ReadFile(output)
		got := strings.TrimRight(strings.ReplaceAll(string(raw), "\r", ""), "\n")
		if err == nil && succeeded == wantSuccess && (shown == "" || want.MatchString(got)) {
			return
		}
		if !background && !request || time.Now().After(deadline) {
			term.t.Fatalf("$ %s\nsucceeded: %t, and printed:\n%s\nThe page shows:\n%s", command, succeeded, got, shown)
		}
		if request {
			output, succeeded = term.run(command)
		}
	}
}

// varying has the parts of shown output that differ between runs, and what each stands for.
// The pages are set in April 2026, and their data in March, whose times must match exactly.
var varying = []struct{ shown, printed string }{
	{`^…$`, `(?s:.*)`},
	{`…`, `.*`},
	{`2026-04-\d\dT[\d:]{8}Z`, `[\d-]{10}T[\d:]{8}Z`},
	{`202604\d\d-\d{6}\\\.\d{3}-\w{4}`, `\d{8}-\d{6}\.\d{3}-\w{4}`}, // A backup's id.
	{`\b\d+ B\b`, `\d+ B`},
}

func outputPattern(shown string) *regexp.Regexp {
	pattern := regexp.QuoteMeta(shown)
	for _, part := range varying {
		pattern = regexp.MustCompile("(?m)"+part.shown).ReplaceAllLiteralString(pattern, part.printed)
	}
	return regexp.MustCompile("^" + pattern + "$")
}
