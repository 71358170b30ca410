package auth

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/reach"
)

func TestCreatedTokensAreKnownByTheirSecretsAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "tokens.toml")
	secrets := map[string]string{}
	for name, scope := range map[string]Access{"grafana": Read, "edge.1": Write, "ops": Admin} {
		_, secret, err := Create(path, name, []Access{scope}, reach.Reach{"series/iot"})
		if err != nil {
			t.Fatal(err)
		}
		secrets[name] = secret
	}
	if _, _, err := Create(path, "ops", []Access{Read}, nil); !errors.Is(err, fault.ErrConflict) {
		t.Errorf("a second token of one name gave %v", err)
	}
	tokens, err := ReadFile(path)
	text, _ := os.ReadFile(path)
	if info, _ := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 || strings.Contains(string(text), "rdt_") {
		t.Fatalf("%v, with mode %v and the text %s", err, info.Mode(), text)
	}
	for name, allowed := range map[string][3]bool{"grafana": {true, false, false}, "edge.1": {false, true, false}, "ops": {true, true, true}} {
		token, known := tokens.Identify(secrets[name])
		if got := [3]bool{token.Allows(Read), token.Allows(Write), token.Allows(Admin)}; !known || token.Name != name || got != allowed {
			t.Errorf("%s was taken for %+v", name, token)
		}
	}
	for _, wrong := range []string{"", "ops", secrets["ops"][1:], secrets["ops"] + " "} {
		if token, known := tokens.Identify(wrong); known {
			t.Errorf("%q was taken for %s", wrong, token.Name)
		}
	}
}

func TestABadFileIsRefusedWithoutBeingQuoted(t *testing.T) {
	const secret = "hunter2hunter2hunter2"
	for text, want := range map[string]string{
		"[a]\nscopes=['read']\nsecret=" + secret:                                                        "line 3",
		"[a]\nscopes='read'\nsecret='" + secret + "'":                                                   "each token is a table",
		"[a]\nscopes=['read']\n" + secret + "=1":                                                        "unknown",
		"[a]\nscopes=['root']\nsecret='" + secret + "'":                                                 "read, write and admin",
		"[a]\nscopes=['read']\non=[]\nsecret='" + secret + "'":                                          "reaches nothing",
		"[a]\nscopes=['read']\non=['" + secret + "']":                                                   "can reach only",
		"[a]\nsecret='" + secret + "'":                                                                  "needs scopes",
		"[a]\nscopes=['read']":                                                                          "either",
		"[a]\nscopes=['read']\nsecret='hunter2'":                                                        "20 or more",
		"[a]\nscopes=['read']\nsha256='" + secret + "'":                                                 "64 hexadecimal",
		"[a]\nscopes=['read']\nsecret='" + secret + "'\n[b]\nscopes=['admin']\nsecret='" + secret + "'": "a and b",
	} {
		if _, err := parse([]byte(text)); !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func TestATokenThatDoesNotSayWhereReachesEverything(t *testing.T) {
	tokens, err := parse([]byte("[sensor]\nscopes=['write']\nsecret='hunter2hunter2hunter2'"))
	if err != nil || !tokens[0].On.CoversAll() {
		t.Errorf("got %+v, %v", tokens, err)
	}
}

func TestEachWayToOfferASecret(t *testing.T) {
	for header, want := range map[string]string{
		"Bearer s": "s", "bearer  s": "s", "Token s": "s", "Token user:s": "s", "Basic dTpz": "s", "Basic czo=": "s", "Digest s": "", "s": "", "": "",
	} {
		if got := Secret(&http.Request{Header: http.Header{"Authorization": {header}}}); got != want {
			t.Errorf("%q offers %q, want %q", header, got, want)
		}
	}
}
