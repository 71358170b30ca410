package formats_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/redoubt/redoubt/internal/base/reach"
	"github.com/redoubt/redoubt/internal/front/auth"
)

const tokensFolder, tokensFile = "tokens", "tokens.toml"

// All other tokens reach everything.
const narrowToken = "narrow"

var narrowReach = reach.Reach{"series/sensors", "block/*"}

// powers says who holds a secret, and what they may do.
func powers(folder, secret string) string {
	token, known := must(auth.ReadFile(filepath.Join(folder, tokensFile))).Identify(secret)
	return fmt.Sprint(token.Name, " known=", known, " read=", token.Allows(auth.Read), " write=", token.Allows(auth.Write), " admin=", token.Allows(auth.Admin))
}

// writeTokens has one token that was written by hand. The secrets open nothing but this file.
func writeTokens(t *testing.T, folder string) {
	s, path := &site{T: t}, filepath.Join(folder, tokensFile)
	secrets := []string{"a-secret-that-was-typed-in"}
	s.check(os.WriteFile(path, fmt.Appendf(nil, "# Written by hand.\n[typed]\nscopes = [\"read\", \"write\"]\nsecret = %q\n", secrets[0]), 0o600))
	for _, scope := range []auth.Access{auth.Read, auth.Write, auth.Admin} {
		_, secret, err := auth.Create(path, "may-"+string(scope), []auth.Access{scope}, reach.Reach{reach.Everything})
		s.check(err)
		secrets = append(secrets, secret)
	}
	_, secret, err := auth.Create(path, narrowToken, []auth.Access{auth.Write}, narrowReach)
	s.check(err)
	secrets = append(secrets, secret)
	expected := content{}
	for _, secret := range secrets {
		expected[secret] = []string{powers(folder, secret)}
	}
	s.saveExpected(folder, expected)
}

func openTokens(t *testing.T, version string) {
	folder := filepath.Join(version, tokensFolder)
	for secret, want := range readExpected(folder) {
		if got := powers(folder, secret); got != want[0] {
			t.Errorf("a token was %q, and is %q", want[0], got)
		}
	}
	for _, token := range must(auth.ReadFile(filepath.Join(folder, tokensFile))) {
		want := reach.Reach{reach.Everything}
		if token.Name == narrowToken {
			want = narrowReach
		}
		if !slices.Equal(token.On, want) {
			t.Errorf("token %s reached %q, and reaches %q", token.Name, want, token.On)
		}
	}
}
