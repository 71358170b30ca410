package redisx_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

// Managed services refuse these, in a script or anywhere, though plain Redis does not.
var forbiddenInScripts = strings.Fields("info cluster command config client debug function keys memory object slowlog scan randomkey dbsize wait select")

var (
	luaComment = regexp.MustCompile(`--.*`)
	// A command's name is the first argument of a call, or a word in capitals that is chosen there.
	luaCommand = regexp.MustCompile(`redis\.p?call\(\s*['"]([\w.]+)['"]|['"]([A-Z]{3,})['"]`)
)

func TestScriptsUseOnlyCommandsThatServicesAndTheShippedACLAllow(t *testing.T) {
	t.Parallel()
	known, err := redistest.Start(t).Client().Command(t.Context()).Result()
	if err != nil {
		t.Fatal(err)
	}
	module, calls := os.DirFS("../../.."), 0
	users, err := fs.ReadFile(module, "deploy/redis/users.acl")
	if err != nil {
		t.Fatal(err)
	}
	granted := strings.Fields(string(regexp.MustCompile(`user redoubt [^(\n]*`).Find(users)))
	err = fs.WalkDir(module, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && name != "." && entry.IsDir() && entry.Name()[0] == '.' {
			return fs.SkipDir
		}
		if err != nil || path.Ext(name) != ".lua" {
			return err
		}
		source, err := fs.ReadFile(module, name)
		for _, match := range luaCommand.FindAllStringSubmatch(luaComment.ReplaceAllString(string(source), ""), -1) {
			command := strings.ToLower(match[1] + match[2])
			info := known[command]
			if info == nil {
				continue
			}
			calls++
			if slices.Contains(forbiddenInScripts, command) || slices.Contains(info.Flags, "noscript") || slices.Contains(info.ACLFlags, "@dangerous") {
				t.Errorf("%s calls %s", name, command)
			} else if !slices.Contains(granted, "+"+command) {
				t.Errorf("%s calls %s, which users.acl does not grant", name, command)
			}
		}
		return err
	})
	if err != nil || calls < 100 {
		t.Fatalf("found %d calls in scripts, and the error %v", calls, err)
	}
}
