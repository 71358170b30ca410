package redisurl

import (
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
)

type topology int

const (
	standalone topology = iota
	cluster
	sentinel
)

// form shows how a topology's URL is written.
func (t topology) form() string {
	return [...]string{
		standalone: "redis://HOST:PORT",
		cluster:    "redis+cluster://HOST:PORT,HOST:PORT",
		sentinel:   "redis+sentinel://HOST:PORT,HOST:PORT/MASTER",
	}[t]
}

type scheme struct {
	topology topology
	secure   bool
}

var schemes = map[string]scheme{
	"unix":            {standalone, false},
	"redis":           {standalone, false},
	"rediss":          {standalone, true},
	"redis+cluster":   {cluster, false},
	"rediss+cluster":  {cluster, true},
	"redis+sentinel":  {sentinel, false},
	"rediss+sentinel": {sentinel, true},
}

// address is a URL taken apart.
type address struct {
	scheme
	user   *url.Userinfo
	hosts  []string // each with its port; empty if socket is set
	socket string
	path   string // without outer slashes
	query  url.Values
	// anyRole accepts a replica.
	anyRole bool
}

// urlParts matches any text, as scheme, login, hosts, and path with query. The
// hosts are cut out here because net/url takes only one.
var urlParts = regexp.MustCompile(`(?s)^(?:([\w+.-]+)://)?([^/?#]*@)?([^/?#]*)(.*)$`)

// errUnescaped quotes nothing, since any part of a URL that was split in the
// wrong place may be a piece of its password.
var errUnescaped = fault.Invalidf("the URL is malformed; in a password or an option, " +
	"write / as %%2F, ? as %%3F, # as %%23, @ as %%40, & as %%26, ; as %%3B and %% as %%25")

func parse(raw string) (*address, error) {
	raw = strings.TrimSpace(raw)
	if strings.HasPrefix(raw, "/") {
		return &address{socket: raw}, nil
	}
	parts := urlParts.FindStringSubmatch(raw)
	schemeName, login, hosts, rest := strings.ToLower(parts[1]), parts[2], parts[3], parts[4]
	if schemeName == "" {
		schemeName = "redis"
	}
	scheme, known := schemes[schemeName]
	if !known {
		return nil, fault.Invalidf("the scheme %q is unknown; write %s, %s, %s or unix:///PATH, with rediss for TLS",
			schemeName, standalone.form(), cluster.form(), sentinel.form())
	}
	u, err := url.Parse("//" + login + "host" + rest)
	if err != nil || strings.Contains(rest, "#") || hosts != "" && strings.Contains(rest, "@") {
		return nil, errUnescaped
	}
	addr := &address{scheme: scheme, user: u.User}
	if addr.query, err = url.ParseQuery(u.RawQuery); err != nil {
		return nil, errUnescaped
	}

	if schemeName == "unix" {
		if hosts != "" || u.Path == "" {
			return nil, fault.Invalidf("a socket needs an absolute path; write unix:///PATH, with three slashes")
		}
		addr.socket = u.Path
		return addr, nil
	}
	addr.path = strings.Trim(u.Path, "/")
	if addr.hosts, err = parseHosts(hosts, scheme.topology); err != nil {
		return nil, err
	}
	return addr, nil
}

func parseHosts(list string, t topology) ([]string, error) {
	hosts := strings.Split(list, ",")
	if len(hosts) > 1 && t == standalone {
		return nil, fault.Invalidf("several hosts need %s or %s", cluster.form(), sentinel.form())
	}
	defaultPort := "6379"
	if t == sentinel {
		defaultPort = "26379"
	}
	for i, host := range hosts {
		if !strings.Contains(host, ":") || strings.HasSuffix(host, "]") {
			hosts[i] += ":" + defaultPort
		}
		name, port, err := net.SplitHostPort(hosts[i])
		number, portErr := strconv.ParseUint(port, 10, 16)
		if err != nil || name == "" || portErr != nil || number == 0 {
			return nil, fault.Invalidf("host %d is not HOST or HOST:PORT; write %s, with an IPv6 address in brackets", i+1, t.form())
		}
	}
	return hosts, nil
}

var passwordOption = regexp.MustCompile(`(?i)([?&]\w*pass\w*=)[^&]*`)

// Redact returns url with its passwords hidden, for display. It also takes a
// malformed URL, and then errs towards hiding too much.
func Redact(url string) string {
	const hidden = "xxxxx"
	url = passwordOption.ReplaceAllString(strings.TrimSpace(url), "${1}"+hidden)

	loginStart, loginEnd := 0, strings.LastIndex(url, "@")
	if scheme := urlParts.FindStringSubmatch(url)[1]; scheme != "" {
		loginStart = len(scheme + "://")
	}
	if loginEnd < 0 || url[loginStart] == '/' {
		return url
	}
	// A login with no colon is hidden whole, as redis-cli takes it for a password.
	passwordStart := loginStart + strings.Index(url[loginStart:loginEnd], ":") + 1
	return url[:passwordStart] + hidden + url[loginEnd:]
}
