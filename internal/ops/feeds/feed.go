package feeds

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
)

// Fetching is how a URL is downloaded, as people spell it.
type Fetching struct {
	Header     string `json:"header,omitempty" value:"name" doc:"The name of the secret header (default Authorization)"`
	HeaderEnv  string `json:"header_env,omitempty" value:"variable" doc:"The environment variable that has the secret header's value"`
	HeaderFile string `json:"header_file,omitempty" value:"file" doc:"The file that has the secret header's value"`
	MaxSize    string `json:"max_size,omitempty" value:"bytes" doc:"The most that a download may have, once unpacked (default 256MiB)"`
	Timeout    string `json:"timeout,omitempty" value:"duration" doc:"How long a download may take (default 5m)"`
}

const (
	maxURLBytes    = 2048
	largestMaxSize = 4 << 30
	longestTimeout = time.Hour
)

// Feed is a URL that is ready to be downloaded.
type Feed struct {
	url     *url.URL
	maxSize int64
	timeout time.Duration
	// secret is the value of header, or empty.
	header, secret string
}

// IsURL tells a URL from the name of a file.
func IsURL(text string) bool {
	scheme, _, found := strings.Cut(strings.ToLower(text), "://")
	return found && (scheme == "http" || scheme == "https")
}

// Open checks a URL and how to fetch it, and reads its secret.
func Open(address string, how Fetching, secrets Secrets) (*Feed, error) {
	f, err := parseFeed(address, how)
	if err != nil {
		return nil, err
	}
	f.secret, err = secrets.read(how)
	return f, err
}

var headerName = regexp.MustCompile(`^[\w-]{1,64}$`)

// parseFeed repeats neither the URL nor the header in its errors, since a secret may have been typed there.
func parseFeed(address string, how Fetching) (*Feed, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || !isWeb(u) || len(address) > maxURLBytes {
		return nil, fault.Invalidf("the feed's address is not an http:// or https:// URL of up to %d bytes", maxURLBytes)
	}
	f := &Feed{url: u, header: cmp.Or(how.Header, "Authorization")}
	switch {
	case !headerName.MatchString(f.header):
		return nil, fault.Invalidf("--header takes only a name, such as X-Api-Key; its value comes from --header-env or --header-file")
	case how.HeaderEnv != "" && how.HeaderFile != "", how.Header != "" && !how.HasSecret():
		return nil, fault.Invalidf("a secret header's value comes from one place; give either --header-env or --header-file")
	}
	size, err := humanize.ParseBytes(cmp.Or(how.MaxSize, "256MiB"))
	if err != nil || size == 0 || size > largestMaxSize {
		return nil, fault.Invalidf("--max-size cannot be %.40q; give a size such as 500MiB, up to %s", how.MaxSize, humanize.IBytes(largestMaxSize))
	}
	f.maxSize = int64(size)
	f.timeout, err = timetext.ParseDuration(cmp.Or(how.Timeout, "5m"))
	if err != nil || f.timeout <= 0 || f.timeout > longestTimeout {
		return nil, fault.Invalidf("--timeout cannot be %.40q; give a duration such as 10m, up to %s", how.Timeout, timetext.FormatDuration(longestTimeout))
	}
	return f, nil
}

// HasSecret reports whether a secret header is to be sent.
func (how Fetching) HasSecret() bool { return how.HeaderEnv != "" || how.HeaderFile != "" }

func isWeb(u *url.URL) bool {
	return (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}

// String is the URL without its user, password and query.
func (f *Feed) String() string {
	shown := f.url.Scheme + "://"
	if f.url.User != nil {
		shown += hidden + "@"
	}
	shown += f.url.Host + f.url.EscapedPath()
	if f.url.RawQuery != "" {
		shown += "?" + hidden
	}
	return shown
}
