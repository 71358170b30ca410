package cli_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/redoubt/redoubt/internal/front/cli"
	"github.com/redoubt/redoubt/internal/testkit/objectstest"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

// Each script has a server of its own in REDOUBT_REDIS. The command "redis" sends
// its arguments there, "bucket" starts an S3 server for REDOUBT_OBJECTS, and "website" serves
// the script's files at SITE.
//
// No other test may run meanwhile, since [call] changes the working folder.
func TestScripts(t *testing.T) {
	scripts, err := filepath.Abs("testdata")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: scripts,
		Setup: func(env *testscript.Env) error {
			t := env.T().(testing.TB)
			server := redistest.Start(t)
			env.Values["t"], env.Values["server"] = t, server
			env.Setenv("REDOUBT_REDIS", server.URL())
			env.Setenv("REDOUBT_DATA", filepath.Join(env.WorkDir, "data"))
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"call": call, "exits": exits, "redis": sendToRedis, "bucket": startBucket, "website": startWebsite,
		},
	})
}

// call is the script command "call redoubt ARGS...". It is exec without the new process, whose start
// costs more than most commands do. Input, a private server and what libraries log need exec.
func call(ts *testscript.TestScript, negated bool, args []string) {
	if code := runHere(ts, args); (code != 0) != negated {
		ts.Fatalf("exit code %d", code)
	}
}

// exits is the script command "exits CODE [call] PROGRAM ARGS...".
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	if args[1] == "call" {
		code = runHere(ts, args[2:])
	} else if err := ts.Exec(args[1], args[2:]...); err != nil {
		failed, ok := errors.AsType[*exec.ExitError](err)
		if !ok {
			ts.Fatalf("%v", err)
		}
		code = failed.ExitCode()
	}
	if fmt.Sprint(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// workingFolder is held by the script whose folder the process is in.
var workingFolder sync.Mutex

// runHere runs a command line of redoubt in this process, and returns its exit code.
func runHere(ts *testscript.TestScript, args []string) int {
	if args[0] != "redoubt" {
		ts.Fatalf("cannot call %s", args[0])
	}
	workingFolder.Lock()
	defer workingFolder.Unlock()
	before, err := os.Getwd()
	ts.Check(err)
	ts.Check(os.Chdir(ts.MkAbs(".")))
	defer func() { ts.Check(os.Chdir(before)) }()
	return cli.Run(ts.Value("t").(testing.TB).Context(), cli.Process{
		Program: args[0], Args: args[1:], Getenv: ts.Getenv, Now: clock,
		Stdin: strings.NewReader(""), Stdout: ts.Stdout(), Stderr: &lockedWriter{to: ts.Stderr()},
	})
}

// lockedWriter takes writes from many goroutines, as a file does.
type lockedWriter struct {
	mu sync.Mutex
	to io.Writer
}

func (w *lockedWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.to.Write(p)
}

func sendToRedis(ts *testscript.TestScript, _ bool, args []string) {
	words := make([]any, len(args))
	for i, arg := range args {
		words[i] = arg
	}
	ts.Check(ts.Value("server").(*redistest.Server).Client().Do(context.Background(), words...).Err())
}

func startBucket(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Setenv("REDOUBT_OBJECTS", objectstest.StartS3(ts.Value("t").(testing.TB)).URL())
}

func startWebsite(ts *testscript.TestScript, _ bool, _ []string) {
	site := httptest.NewServer(http.FileServer(http.Dir(ts.MkAbs("."))))
	ts.Defer(site.Close)
	ts.Setenv("SITE", site.URL)
}
