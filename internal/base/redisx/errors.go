package redisx

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
)

var errNoReply = errors.New("no reply")

// Refusals that a failover, a restart or a slot's move causes and then ends.
// The space keeps BUSY from matching BUSYGROUP and BUSYKEY, which last.
var passingRefusals = []string{
	"LOADING", "READONLY", "MASTERDOWN", "CLUSTERDOWN", "TRYAGAIN", "MOVED", "ASK",
	"BUSY ", "NOREPLICAS", "UNBLOCKED", "NOSCRIPT", "max number of clients",
}

func refusal(err error, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return redis.HasErrorPrefix(err, prefix) })
}

// FromRedis reports whether err is a reply of the server, and not a failure to get one.
func FromRedis(err error) bool {
	_, ok := errors.AsType[redis.Error](err)
	return ok
}

func untrusted(err error) bool {
	_, ok := errors.AsType[*tls.CertificateVerificationError](err)
	return ok
}

// passing reports whether a retry may soon succeed.
func passing(err error) bool {
	if FromRedis(err) {
		return refusal(err, passingRefusals...)
	}
	return !errors.Is(err, redis.ErrClosed) && !untrusted(err)
}

// mayHaveRun reports whether a command that failed with err may have been run.
func mayHaveRun(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return false
	}
	return err != nil && !FromRedis(err) && !errors.Is(err, redis.ErrPoolTimeout)
}

// classify gives an error from go-redis its kind and its remedy.
func classify(ctx context.Context, err error) error {
	switch {
	case err == nil, errors.Is(err, fault.ErrInvalid), errors.Is(err, fault.ErrTryAgain), errors.Is(err, fault.ErrDamaged):
		return err
	case ctx.Err() != nil:
		return Interrupted(ctx)
	case errors.Is(err, redis.ErrClosed):
		return fault.Invalidf("%w; close the store before its Redis client", err)
	case untrusted(err):
		return fault.Invalidf("cannot trust Redis's certificate (%w); give the client the right CA", err)
	case !FromRedis(err):
		return fault.TryAgainf("Redis did not answer (%w); check that it is up and reachable, then try again", err)
	case refusal(err, "OOM"):
		return fault.TryAgainf("Redis is at maxmemory (%w); delete data or raise the limit, then try again", err)
	case refusal(err, "MISCONF") && fault.IsDiskFull(err):
		return fault.DiskFull("Redis", err)
	case refusal(err, "MISCONF"): // After a failed snapshot, only its log has the cause.
		return fault.TryAgainf("Redis cannot save, as when its disk is full (%w); make room or repair the disk, then try again", err)
	case passing(err):
		return fault.TryAgainf("Redis is not ready (%w); try again shortly", err)
	case refusal(err, "NOAUTH", "WRONGPASS", "AUTH", "NOPERM", "ACL", "The user executing the script"):
		return fault.Invalidf("Redis refused this user (%w); check the name, the password and the ACL rules", err)
	case strings.Contains(err.Error(), "WRONGTYPE"):
		return fault.Damagedf("another program has replaced one of Redoubt's keys (%w); give Redoubt a prefix of its own", err)
	default:
		return err
	}
}

// Interrupted returns the error of a call that ctx ended.
func Interrupted(ctx context.Context) error {
	return fault.TryAgainf("stopped waiting for Redis: %w", ctx.Err())
}

// IsDenied reports whether Redis would not run a command, by its ACL or since that has been renamed.
func IsDenied(err error) bool { return refusal(err, "NOPERM", "unknown command", "unknown subcommand") }

// IsFull reports whether a call was refused because Redis is at maxmemory.
func IsFull(err error) bool { return refusal(err, "OOM") }
