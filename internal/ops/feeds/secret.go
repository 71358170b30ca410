package feeds

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/fault"
)

// Whoever subscribes chooses both the secret and where it is sent. So a subscription may name
// only what was set aside for feeds, and not the password of Redis or a key of the host.
var secretVariable = regexp.MustCompile(`^REDOUBT_SECRET_\w{1,64}$`)

const maxSecretBytes = 8 << 10

// Secrets is where the values of secret headers come from.
type Secrets struct {
	Getenv func(string) string
	// Folder has the files that may be named. It may be empty.
	Folder string
	// Anywhere lets any variable or file be named. It is for a command that stores nothing of it.
	Anywhere bool
}

// confine refuses an origin that is not set aside, and spells a file's path from the folder.
func (s Secrets) confine(how Fetching) (Fetching, error) {
	if s.Anywhere {
		return how, nil
	}
	if how.HeaderEnv != "" && !secretVariable.MatchString(how.HeaderEnv) {
		return how, fault.Invalidf("--header-env takes the name of a variable that starts with REDOUBT_SECRET_, such as REDOUBT_SECRET_FEED")
	}
	if filepath.IsAbs(how.HeaderFile) && s.Folder != "" {
		folder, _ := filepath.Abs(s.Folder) // If either fails, the path is not local.
		within, _ := filepath.Rel(folder, how.HeaderFile)
		if filepath.IsLocal(within) {
			how.HeaderFile = within
		}
	}
	if how.HeaderFile != "" && !filepath.IsLocal(how.HeaderFile) {
		return how, fault.Invalidf("--header-file takes the name of a file in the folder of --feed-secrets")
	}
	return how, nil
}

// read returns the secret, or "" if none is named. It is read for each download, so a new one needs no restart.
func (s Secrets) read(how Fetching) (secret string, err error) {
	how, err = s.confine(how)
	if err != nil || !how.HasSecret() {
		return "", err
	}
	origin := "the variable " + how.HeaderEnv
	switch {
	case how.HeaderFile != "":
		origin = "the file " + how.HeaderFile
		secret, err = s.readFile(how.HeaderFile)
	case s.Getenv != nil:
		secret = s.Getenv(how.HeaderEnv)
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	secret = strings.TrimSpace(strings.TrimPrefix(secret, "\ufeff"))
	switch {
	case err != nil:
		return "", fault.Invalidf("%s, which has the secret header, cannot be read: %w", origin, err)
	case secret == "":
		return "", fault.Invalidf("%s is empty or not set in this process; put the secret header's value there", origin)
	case len(secret) > maxSecretBytes || strings.ContainsFunc(secret, unicode.IsControl):
		return "", fault.Invalidf("%s cannot be a header's value; it must be one line of UTF-8 text, of up to %d bytes", origin, maxSecretBytes)
	}
	return secret, nil
}

func (s Secrets) readFile(path string) (string, error) {
	open := os.Open
	if !s.Anywhere {
		if s.Folder == "" {
			return "", errors.New("this process was given no folder with --feed-secrets")
		}
		// A root keeps a link from leading out of the folder.
		root, err := os.OpenRoot(s.Folder)
		if err != nil {
			return "", err
		}
		defer root.Close()
		if info, err := root.Stat(path); err == nil && !info.Mode().IsRegular() {
			return "", errors.New("it is not a plain file")
		}
		open = root.Open
	}
	file, err := open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, 2*maxSecretBytes))
	return string(content), err
}

const hidden = "***"

// secrets returns all that is sent to the feed's server and must not be shown.
func (f *Feed) secrets() []string {
	password, _ := f.url.User.Password()
	all := []string{f.secret, f.url.User.Username(), password, basicAuth(f.url.User)}
	for parameter := range strings.SplitSeq(f.url.RawQuery, "&") {
		name, value, found := strings.Cut(parameter, "=")
		if !found {
			value = name
		}
		unescaped, _ := url.QueryUnescape(value)
		all = append(all, value, unescaped)
	}
	return all
}

// redact hides the secrets that a server has repeated in its reply. A message may quote only a
// part of one, so any few bytes in a row count.
func (f *Feed) redact(text string) string {
	const shortest, run = 6, 8
	marked := []byte(text)
	for _, secret := range f.secrets() {
		n := min(len(secret), run)
		for i := 0; n >= shortest && i+n <= len(text); i++ {
			if strings.Contains(secret, text[i:i+n]) {
				copy(marked[i:], bytes.Repeat([]byte{0}, n))
			}
		}
	}
	return strings.ToValidUTF8(marks.ReplaceAllString(string(marked), hidden), "")
}

var marks = regexp.MustCompile(`\x00+`)

// Redact takes the feed's secrets out of an import's report, and out of its error, which may be nil.
func (f *Feed) Redact(report *blocklist.ImportReport, err error) error {
	for _, input := range report.Inputs {
		for _, remarks := range [][]blocklist.Remark{input.Skips, input.Faults} {
			for i := range remarks {
				remarks[i].Text = f.redact(remarks[i].Text)
			}
		}
		for i := range input.Notes {
			input.Notes[i] = f.redact(input.Notes[i])
		}
	}
	if err == nil {
		return nil
	}
	return fault.Newf(err, "%s", f.redact(err.Error()))
}
