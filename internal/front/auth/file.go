package auth

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/reach"
)

// entry is a table of the file, whose name is the token's.
type entry struct {
	Scopes []Access `toml:"scopes"`
	// On is nil in a token that reaches everything without saying so.
	On     reach.Reach `toml:"on,omitempty"`
	SHA256 string      `toml:"sha256,omitempty"`
	Secret string      `toml:"secret,omitempty"`
}

// The digest is fast, so a secret must be too long to guess.
var strongSecret = regexp.MustCompile(`^[!-9;-~]{20,512}$`)

func (e entry) token(name string) (t Token, err error) {
	t = Token{Name: name, Scopes: e.Scopes, On: e.On, digest: sha256.Sum256([]byte(e.Secret)), written: cmp.Or(e.SHA256, e.Secret)}
	if e.On == nil {
		t.On = reach.Reach{reach.Everything}
	}
	badReach := t.On.Validate()
	digest, _ := hex.DecodeString(e.SHA256) // Its length tells.
	unknown := slices.ContainsFunc(e.Scopes, func(s Access) bool { return s != Read && s != Write && s != Admin })
	switch {
	case len(e.Scopes) == 0 || unknown:
		err = fault.Invalidf("token %s needs scopes from among read, write and admin", name)
	case badReach != nil:
		err = fmt.Errorf("token %s: %w", name, badReach)
	case (e.SHA256 == "") == (e.Secret == ""):
		err = fault.Invalidf("token %s needs either a secret or its sha256", name)
	case e.Secret != "" && !strongSecret.MatchString(e.Secret):
		err = fault.Invalidf("token %s needs a secret of 20 or more ASCII characters, with no space or colon; token create makes one", name)
	case e.SHA256 != "" && (len(digest) != sha256.Size || len(e.SHA256) != 2*sha256.Size):
		err = fault.Invalidf("token %s needs a sha256 of 64 hexadecimal digits", name)
	case e.SHA256 != "":
		t.digest = [sha256.Size]byte(digest)
	}
	return t, cmp.Or(peer.CheckName("token", name), err)
}

// ReadFile returns a file's tokens. Its errors never quote the file, which may have secrets.
func ReadFile(path string) (Tokens, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fault.Invalidf("cannot read the tokens (%w); make the file with token create", err)
	}
	tokens, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return tokens, nil
}

// Follow reads a file's tokens, and returns a function that gives them as the file changes.
// While it is broken, missing or empty, the last good tokens stay, so that a slip of the pen
// stops no collector. But those that it no longer has are suspended.
func Follow(path string, logger *slog.Logger) (func() Tokens, error) {
	var good Tokens
	return Reload(logger, func() (Tokens, error) {
		tokens, err := ReadFile(path)
		if err == nil && len(tokens) == 0 {
			err = fault.Invalidf("%s has no tokens; add one with token create", path)
		}
		if err == nil {
			good = tokens
		}
		if err == nil || good == nil {
			return tokens, err
		}
		logger.Error("the file of tokens cannot be used; those that it still has stay as they were, and the others are suspended", "error", err)
		text, _ := os.ReadFile(path) // What cannot be read has no tokens.
		tokens = slices.Clone(good)
		for i := range tokens {
			tokens[i].Suspended = !mentions(string(text), tokens[i].written)
		}
		return tokens, nil
	}, path)
}

// mentions reports whether a line that is no comment has a word.
func mentions(text, word string) bool {
	for line := range strings.Lines(text) {
		if strings.Contains(line, word) && !strings.HasPrefix(strings.TrimSpace(line), "#") {
			return true
		}
	}
	return false
}

func parse(text []byte) (tokens Tokens, err error) {
	const shape = `each token is a table, as in [grafana], with scopes = ["read"], on = ["series/iot"] and a sha256 or a secret in quotes`
	var entries map[string]entry
	meta, err := toml.Decode(string(text), &entries)
	if syntax, ok := errors.AsType[toml.ParseError](err); ok {
		return nil, fault.Invalidf("line %d is not right: %s", syntax.Position.Line, shape)
	} else if err != nil || len(meta.Undecoded()) > 0 {
		return nil, fault.Invalidf("a key is unknown, or has the wrong type: %s", shape)
	}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		t, err := entries[name].token(name)
		if err != nil {
			return nil, err
		} else if i := slices.IndexFunc(tokens, func(other Token) bool { return other.digest == t.digest }); i >= 0 {
			return nil, fault.Invalidf("tokens %s and %s have the same secret, so the audit log could not tell them apart", tokens[i].Name, name)
		}
		tokens = append(tokens, t)
	}
	return tokens, nil
}

// Create adds a token to a file, which it makes if need be, and returns it with its
// secret. The file gets only the digest. With a nil reach the token has everything.
func Create(path, name string, scopes []Access, on reach.Reach) (created Token, secret string, err error) {
	secret = "rdt_" + rand.Text()
	digest := sha256.Sum256([]byte(secret))
	e := entry{Scopes: scopes, On: on, SHA256: hex.EncodeToString(digest[:])}
	created, err = e.token(name)
	if err != nil {
		return Token{}, "", err
	}
	if on == nil && slices.Contains(scopes, Write) {
		return Token{}, "", fault.Invalidf("a token that writes must say where: add --on series/NAME, block/NAME or graph/NAME for each, or --on '*' for everything")
	}
	tokens, err := ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Token{}, "", err
	} else if slices.ContainsFunc(tokens, func(t Token) bool { return t.Name == name }) {
		return Token{}, "", fault.Newf(fault.ErrConflict, "%s already has a token %s; choose another name, or delete its table first", path, name)
	}
	table, _ := toml.Marshal(map[string]entry{name: e}) // It has only strings.
	if err := appendTo(path, append([]byte("\n"), table...)); err != nil {
		return Token{}, "", fault.Invalidf("cannot add the token: %w", err)
	}
	return created, secret, nil
}

// appendTo keeps a file's comments, owner and mode. It makes the file and its folder if need be.
func appendTo(path string, text []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	return cmp.Or(err, file.Sync(), file.Close())
}
