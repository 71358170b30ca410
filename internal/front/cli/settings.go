package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"
	"github.com/spf13/pflag"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/connect/localredis"
	"github.com/redoubt/redoubt/series"
)

const defaultPrefix = "rd"

// settings are the global flags.
type settings struct {
	redis, sql, objects, data, prefix, config, tokens, webhook string
	feedSecrets                                                string
	ack                                                        ackFlag
	trustedProxies                                             prefixesFlag
	alertmanagers                                              urlsFlag
	json, allowEviction, noMigrate                             bool
}

func (s *settings) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.redis, "redis", "", "`URL` of a Redis or Valkey: standalone, Sentinel or Cluster (default: a private server)")
	flags.StringVar(&s.sql, "sql", "", "`URL` of the SQLite, MySQL or PostgreSQL database of lists and graphs with the sql authority (default: a file in --data)")
	flags.StringVar(&s.objects, "objects", "", "`folder` or s3:// URL of the cold tier (default: objects in --data)")
	flags.StringVar(&s.data, "data", localredis.DefaultDir(), "`folder` of the private server's files, of the gate's saved lists, and of the default --sql and --objects")
	flags.StringVar(&s.prefix, "prefix", defaultPrefix, "`text` that starts every Redis key")
	flags.Var(&s.ack, "ack", "how far a write must get: auto, primary, disk, replicas:N, or disk,replicas:N (default: auto, the strongest that the server can give)")
	flags.StringVar(&s.config, "config", "", "TOML `file` of global settings")
	flags.StringVar(&s.tokens, "tokens", "", "`file` of the tokens that callers of serve need; see token create")
	flags.StringVar(&s.feedSecrets, "feed-secrets", "", "`folder` of the files that a subscription may send as its secret header")
	flags.StringVar(&s.webhook, "webhook", "", "`URL` to which serve posts each alert as it starts and ends")
	flags.Var(&s.alertmanagers, "alertmanager", "URL of an Alertmanager to which serve sends the alerts of rules; repeatable")
	flags.BoolVar(&s.json, "json", false, "print results and errors as JSON")
	flags.BoolVar(&s.allowEviction, "allow-eviction", false, "accept a server whose maxmemory-policy may evict any key")
	flags.BoolVar(&s.noMigrate, "no-migrate", false, "leave creating and upgrading SQL tables to an administrator; see sql migrations")
	flags.Var(&s.trustedProxies, "trusted-proxy", "address or CIDR of proxies that the gate believes and imports do not ban; repeatable (default: loopback)")
}

// resolve gives each flag that is not set its variable or else its key in the file.
func (s *settings) resolve(flags *pflag.FlagSet, getenv func(string) string) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := "REDOUBT_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value := getenv(variable); value != "" {
			err = cmp.Or(err, setDefault(flag, value, variable))
		}
	})
	if err != nil || s.config == "" {
		return err
	}
	return readConfig(s.config, flags)
}

func setDefault(flag *pflag.Flag, value, origin string) error {
	if flag.Changed {
		return nil
	}
	flag.Changed = true
	err := flag.Value.Set(value)
	if errors.Is(err, strconv.ErrSyntax) {
		return fault.Invalidf("%s: %.40q is neither true nor false", origin, value)
	} else if err != nil {
		return fault.Invalidf("%s: %w", origin, err)
	}
	return nil
}

func readConfig(path string, flags *pflag.FlagSet) error {
	var file map[string]toml.Primitive
	meta, err := toml.DecodeFile(path, &file)
	if err != nil {
		return fault.Invalidf("--config %s: %w", path, withoutPath(err))
	}
	for _, key := range slices.Sorted(maps.Keys(file)) {
		flag := flags.Lookup(strings.ReplaceAll(key, "_", "-"))
		if flag == nil || key == "config" {
			return fault.Invalidf("%s: %.40q is not a setting; the keys are %s", path, key, configKeys(flags))
		}
		origin := fmt.Sprintf("%s: %s", path, key)
		var value string
		var values []string
		switch {
		case flag.Value.Type() == "bool":
			var on bool
			if meta.PrimitiveDecode(file[key], &on) != nil {
				return fault.Invalidf("%s must be true or false, without quotes", origin)
			}
			value = strconv.FormatBool(on)
		case repeatable(flag) && meta.PrimitiveDecode(file[key], &values) == nil:
			value = strings.Join(values, " ")
		case meta.PrimitiveDecode(file[key], &value) != nil:
			return fault.Invalidf("%s must be a string, in quotes", origin)
		}
		if err := setDefault(flag, anchor(key, value, filepath.Dir(path)), origin); err != nil {
			return err
		}
	}
	return nil
}

func repeatable(flag *pflag.Flag) bool {
	switch flag.Value.(type) {
	case *prefixesFlag, *urlsFlag:
		return true
	}
	return false
}

// anchor starts a setting's relative path from a folder, so that one config file means
// the same data wherever the command runs.
func anchor(key, value, folder string) string {
	path := value
	switch key {
	case "data", "tokens", "feed-secrets", "feed_secrets":
	case "objects", "sql":
		path = strings.TrimPrefix(value, "sqlite:")
		if strings.ContainsAny(path, ":@=") {
			return value // It names a server.
		}
	default:
		return value
	}
	if path == "" || filepath.IsAbs(path) {
		return value
	}
	return strings.TrimSuffix(value, path) + filepath.Join(folder, path)
}

func configKeys(flags *pflag.FlagSet) string {
	var keys []string
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Name != "config" {
			keys = append(keys, flag.Name)
		}
	})
	return strings.Join(keys, ", ")
}

// ackFlag is the value of --ack.
type ackFlag struct {
	series.Ack
	text string
}

func (a *ackFlag) String() string { return a.text }
func (a *ackFlag) Type() string   { return "level" }

func (a *ackFlag) Set(text string) error {
	*a = ackFlag{text: text}
	for level := range strings.SplitSeq(strings.ReplaceAll(text, "+", ","), ",") {
		level = strings.TrimSpace(level)
		switch level {
		case "auto":
		case "primary":
			a.Primary = true
		case "disk":
			a.Disk = true
		case "disk:vouched":
			a.Disk, a.DiskVouched = true, true
		default:
			count, ok := strings.CutPrefix(level, "replicas:")
			a.Replicas, _ = strconv.Atoi(count)
			if !ok || a.Replicas < 1 {
				return fmt.Errorf("%.40q is not a level; use auto, primary, disk, disk:vouched, replicas:N with N from 1, or disk,replicas:N", level)
			}
		}
	}
	return nil
}

// prefixesFlag is the value of --trusted-proxy. Each use adds a list, parted by
// commas or blanks.
type prefixesFlag []netip.Prefix

func (p *prefixesFlag) String() string { return strings.Trim(fmt.Sprint(*p), "[]") }
func (p *prefixesFlag) Type() string   { return "CIDR" }

func (p *prefixesFlag) Set(text string) error {
	for _, field := range strings.Fields(strings.ReplaceAll(text, ",", " ")) {
		prefix, err := netip.ParsePrefix(field)
		if addr, addrErr := netip.ParseAddr(field); addrErr == nil {
			prefix, err = addr.Prefix(addr.BitLen())
		}
		if err != nil {
			return fmt.Errorf("%.60q is not an address or a CIDR such as 10.0.0.0/8", field)
		}
		*p = append(*p, prefix.Masked())
	}
	return nil
}

// urlsFlag is the value of --alertmanager. Each use adds a list, parted by blanks. The URLs are
// checked later, since pflag would repeat a bad one, with its password, in the error.
type urlsFlag []string

func (u *urlsFlag) String() string { return "" }
func (u *urlsFlag) Type() string   { return "URL" }

func (u *urlsFlag) Set(text string) error {
	*u = append(*u, strings.Fields(text)...)
	return nil
}
