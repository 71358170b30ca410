package objects

import (
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/redoubt/redoubt/internal/base/fault"
)

const (
	bucketForm = "s3://[KEY:SECRET@]BUCKET[/PREFIX][?endpoint=URL]"
	hidden     = "xxxxx"
)

var bucketOptions = []string{"endpoint", "region", "path_style", "credentials"}

// cutScheme returns "" as the scheme of a plain path. It recognises s3: with too
// few slashes, lest a typing slip make a folder that is named after a secret.
func cutScheme(location string) (scheme, rest string) {
	scheme, rest, found := strings.Cut(location, ":")
	scheme = strings.ToLower(strings.TrimSpace(scheme))
	if !found || strings.Contains(scheme, "/") || scheme != "s3" && !strings.HasPrefix(rest, "//") {
		return "", location
	}
	return scheme, strings.TrimPrefix(rest, "//")
}

func openBackend(location string) (Store, error) {
	switch scheme, rest := cutScheme(location); {
	case scheme == "s3":
		address, err := parseBucket(rest)
		if err != nil {
			return nil, err
		}
		return newBucket(address)
	case scheme == "file":
		u, err := url.Parse(location)
		if err != nil || u.Host != "" && u.Host != "localhost" || u.Path == "" || strings.ContainsAny(rest, "?#") {
			return nil, fault.Invalidf("write file:///PATH with three slashes, or just the path")
		}
		return newFolder(filepath.FromSlash(u.Path))
	case scheme == "" && location != "":
		return newFolder(location)
	default:
		return nil, fault.Invalidf("give a folder, or a bucket as %s", bucketForm)
	}
}

// bucketAddress is what an s3:// location says.
type bucketAddress struct {
	name, prefix string // the prefix is empty or ends in "/"
	key, secret  string
	iam          bool
	host, region string
	secure       bool
	lookup       minio.BucketLookupType
}

// parseBucket reads what follows "s3://". url.Parse would not do: secrets often
// hold a "/". Its errors quote nothing, since any part may be a misplaced secret.
func parseBucket(rest string) (*bucketAddress, error) {
	a := &bucketAddress{host: "s3.amazonaws.com", secure: true}
	if at := strings.LastIndex(rest, "@"); at >= 0 {
		key, secret, _ := strings.Cut(rest[:at], ":")
		a.key, a.secret, rest = unescape(key), unescape(secret), rest[at+1:]
		if a.key == "" || a.secret == "" || strings.ContainsAny(key, "/?") {
			return nil, fault.Invalidf(`write the login as KEY:SECRET@ before the bucket, a "%%" in it as %%25, and any later "@" as %%40`)
		}
	}
	rest, query, _ := strings.Cut(rest, "?")
	name, prefix, _ := strings.Cut(rest, "/")
	if s3utils.CheckValidBucketName(name) != nil || strings.Contains(name, ":") {
		return nil, fault.Invalidf("the bucket's name is missing or not valid; write %s", bucketForm)
	}
	a.name = name
	prefix = strings.TrimSuffix(prefix, "/")
	if prefix != "" {
		prefix = unescape(prefix)
		if !validName(prefix) {
			return nil, fault.Invalidf(`the prefix is not valid; write a path such as "a/b"`)
		}
		a.prefix = prefix + "/"
	}
	return a, a.setOptions(query)
}

// unescape returns "" for text with a broken escape.
func unescape(text string) string {
	text, _ = url.PathUnescape(text)
	return text
}

func (a *bucketAddress) setOptions(query string) error {
	options, err := url.ParseQuery(query)
	if err != nil {
		return fault.Invalidf("write the options as ?NAME=VALUE&NAME=VALUE")
	}
	for name, values := range options {
		if !slices.Contains(bucketOptions, name) || len(values) > 1 {
			return fault.Invalidf("an option is unknown or repeated; the options are %s", strings.Join(bucketOptions, ", "))
		}
	}
	a.region = options.Get("region")
	if options.Has("endpoint") {
		u, err := url.Parse(options.Get("endpoint"))
		if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" ||
			u.User != nil || u.RawQuery != "" || strings.Trim(u.Path, "/") != "" {
			return fault.Invalidf("write the endpoint as https://HOST[:PORT] or http://HOST[:PORT]")
		}
		a.host, a.secure = u.Host, u.Scheme == "https"
	}
	if options.Has("path_style") {
		switch inPath, err := strconv.ParseBool(options.Get("path_style")); {
		case err != nil:
			return fault.Invalidf("write path_style=true or path_style=false")
		case inPath:
			a.lookup = minio.BucketLookupPath
		default:
			a.lookup = minio.BucketLookupDNS
		}
	}
	a.iam = options.Has("credentials")
	if a.iam && (options.Get("credentials") != "iam" || a.key != "") {
		return fault.Invalidf("give either credentials=iam or KEY:SECRET@, or neither")
	}
	return nil
}

// Redact returns a location fit for logs. It hides the secret, and also what may
// be one in a location that Open would refuse.
func Redact(location string) string {
	scheme, rest := cutScheme(location)
	if scheme == "" || scheme == "file" && strings.HasPrefix(rest, "/") {
		return location
	}
	shown := scheme + "://"
	if at := strings.LastIndex(rest, "@"); at >= 0 {
		key, _, found := strings.Cut(rest[:at], ":")
		if strings.Contains(key, "?") {
			return shown + hidden // The "@" is in an option, with perhaps more secret after it.
		}
		if found {
			shown += key + ":"
		}
		shown, rest = shown+hidden+"@", rest[at+1:]
	}
	path, query, hasQuery := strings.Cut(rest, "?")
	if key, _, found := strings.Cut(path, ":"); found && !strings.Contains(key, "/") {
		return shown + key + ":" + hidden // A login without its "@".
	}
	if !hasQuery {
		return shown + path
	}
	options := strings.Split(query, "&")
	for i, option := range options {
		switch name, value, found := strings.Cut(option, "="); {
		case !found:
			options[i] = hidden
		case !slices.Contains(bucketOptions, name), strings.Contains(value, "%40"), name == "credentials" && value != "iam":
			options[i] = name + "=" + hidden
		}
	}
	return shown + path + "?" + strings.Join(options, "&")
}

// Below returns the location of a folder within a location that Open accepts.
func Below(location, folder string) string {
	scheme, _ := cutScheme(location)
	if scheme == "" {
		return filepath.Join(location, folder)
	}
	end, login := len(location), 0
	if scheme == "s3" {
		login = strings.LastIndex(location, "@") + 1
	}
	if query := strings.Index(location[login:], "?"); query >= 0 {
		end = login + query
	}
	return strings.TrimSuffix(location[:end], "/") + "/" + folder + location[end:]
}
