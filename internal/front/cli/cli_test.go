package cli_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/redoubt/redoubt/internal/front/cli"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

func clock() time.Time { return time.Date(2026, 4, 1, 12, 0, 0, 0, time.UTC) }

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"redoubt": func() {
		// A server that is told to end must stop its private Redis first.
		ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
		code := cli.Run(ctx, cli.Process{
			Program: "redoubt", Args: os.Args[1:], Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Getenv: os.Getenv, Now: clock,
		})
		stop()
		os.Exit(code)
	}})
}

func process(url string, args ...string) cli.Process {
	return cli.Process{
		Program: "redoubt", Args: append(args, "--redis", url), Stdout: io.Discard, Stderr: io.Discard,
		Getenv: func(string) string { return "" }, Now: clock,
	}
}

func TestInterruptedImportSaysWhatItStored(t *testing.T) {
	url := redistest.Start(t).URL()
	count := func() string {
		var out bytes.Buffer
		p := process(url, "series", "count")
		p.Stdout = &out
		cli.Run(t.Context(), p)
		return strings.TrimSpace(out.String())
	}
	// The input gives a batch and a half, and then stays silent.
	input, feed := io.Pipe()
	defer feed.Close()
	go func() {
		for i := range 30_000 {
			fmt.Fprintf(feed, "m value=%d %d\n", i, 1_700_000_000+i)
		}
	}()
	ctx, interrupt := context.WithCancel(t.Context())
	var stderr bytes.Buffer
	p := process(url, "series", "import")
	p.Stdin, p.Stderr = input, &stderr
	exit := make(chan int)
	go func() { exit <- cli.Run(ctx, p) }()
	redistest.Eventually(t, "the first batch", func() bool { return count() == "20000" })
	interrupt()

	const want = "redoubt: interrupted; its rows up to line 20000 are stored (20,000 points stored in all)\n"
	if code := <-exit; code != 130 || stderr.String() != want || count() != "20000" {
		t.Errorf("exit code %d, %s points, and the message %q", code, count(), stderr.String())
	}
}

func TestTailWithoutAGroupLeavesNone(t *testing.T) {
	url := redistest.Start(t).URL()
	output, stdout := io.Pipe()
	p := process(url, "series", "tail")
	p.Stdout = stdout
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	exit := make(chan int, 1)
	go func() {
		defer stdout.Close()
		exit <- cli.Run(ctx, p)
	}()
	lines := bufio.NewScanner(output)
	lines.Scan() // The header says that the tail has begun.

	write := process(url, "series", "import")
	write.Stdin = strings.NewReader("cpu value=1 1700000000\n")
	if code := cli.Run(t.Context(), write); code != 0 {
		t.Fatalf("the import's exit code is %d", code)
	}
	lines.Scan()
	if lines.Text() != "cpu,2023-11-14T22:13:20Z,1" {
		t.Errorf("the tail printed %q", lines.Text())
	}
	interrupt()
	code := <-exit

	var groups bytes.Buffer
	list := process(url, "series", "groups", "--json")
	list.Stdout = &groups
	cli.Run(t.Context(), list)
	if code != 0 || groups.String() != `{"groups":[]}`+"\n" {
		t.Errorf("exit code %d, and the groups are %s", code, &groups)
	}
}

func TestTailAcknowledgesOnlyWhatItPrinted(t *testing.T) {
	url := redistest.Start(t).URL()
	run := func(stdout io.Writer, args ...string) int {
		p := process(url, append([]string{"series"}, args...)...)
		p.Stdin, p.Stdout = strings.NewReader("cpu value=1 1700000000\n"), stdout
		return cli.Run(t.Context(), p)
	}
	tail := []string{"tail", "--group", "g", "--idle", "0s", "--term", "1ms", "--format", "jsonl"}
	run(io.Discard, tail...)
	run(io.Discard, "import")
	reader, broken := io.Pipe()
	reader.Close()
	if run(broken, tail...) == 0 {
		t.Error("a tail that could not print ended well")
	}
	var out bytes.Buffer
	run(&out, "tail", "--group", "g", "--count", "1", "--idle", "5s")
	if !strings.Contains(out.String(), "cpu,") {
		t.Errorf("the next tail printed %q", &out)
	}
}

func TestDemoCommandsWorkAsPrinted(t *testing.T) {
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip("needs curl")
	}
	cli.ShortenDemo(t, 90)
	banner, stdout := io.Pipe()
	p := process(redistest.Start(t).URL(), "serve", "--demo", "--data", t.TempDir(), "--listen", "127.0.0.1:0")
	p.Stdout, p.Stderr = stdout, t.Output()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	exit := make(chan int, 1)
	go func() {
		defer stdout.Close()
		exit <- cli.Run(ctx, p)
	}()

	var all strings.Builder
	for lines := bufio.NewScanner(banner); lines.Scan() && !strings.Contains(lines.Text(), "Ctrl-C"); {
		all.WriteString(lines.Text() + "\n")
		if strings.HasPrefix(lines.Text(), "  ") {
			out, err := exec.Command("sh", "-c", "export no_proxy='*';"+lines.Text()).Output()
			if err != nil {
				t.Errorf("%s: %v", lines.Text(), err)
			}
			all.Write(out)
		}
	}
	for _, want := range []string{"90,000 points", "bytes a point", `{"stored":1}`, `:00Z","value":48.5}`, `"avg":2`, `avg(temp{site="site-1"})`, "403 Forbidden", `"total":499,"next"`} {
		if !strings.Contains(all.String(), want) {
			t.Errorf("no %s in:\n%s", want, all.String())
		}
	}
	url := regexp.MustCompile(`http://\S+`).FindString(all.String())
	for path, want := range map[string]string{
		"/stores/demo-web/api/v1/rules":             `"health":"ok"`,
		"/v1/block/demo/hits":                       `"value":"198.51.100.0/24"`,
		"/v1/graph/demo/blocks?user=demo-0":         `"total":3`,
		"/v1/graph/demo/requests?user=demo-private": `"total":3`,
	} {
		redistest.Eventually(t, want+" at "+path, func() bool { return strings.Contains(page(t, url+path), want) })
	}
	stop()
	if <-exit != 0 {
		t.Error("serve did not end cleanly")
	}
}
