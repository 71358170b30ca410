package tsapi

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/keyspace"
)

// A refusal is an error whose text, with its code, is sent as it is.
type refusal string

func (r refusal) Error() string { return string(r) }

const (
	errSyntax     = refusal("ERR syntax error")
	errNotInteger = refusal("ERR value is not an integer or out of range")
)

var (
	// errArity is sent with the command's name.
	errArity  = errors.New("wrong number of arguments")
	errNotYet = errors.New("the key does not yet have what was asked for")
)

// verdicts has the module's words for the keyspace's, since clients match on them.
var verdicts = []struct {
	err  error
	text refusal
}{
	{keyspace.ErrDuplicate, "ERR TSDB: Error at upsert, update is not supported when DUPLICATE_POLICY is set to BLOCK mode, " +
		"or either current or new value is NaN and DUPLICATE_POLICY is MAX/MIN/SUM"},
	{keyspace.ErrNoKey, "ERR TSDB: the key does not exist"},
	{keyspace.ErrKeyExists, "ERR TSDB: key already exists"},
	{keyspace.ErrTooOld, "ERR TSDB: Timestamp is older than retention"},
	{keyspace.ErrNotLatest, "TSDB: timestamp must be equal to or higher than the maximum existing timestamp"},
	{keyspace.ErrIncrementNaN, "ERR TSDB: cannot increment/decrement NaN value"},
	{keyspace.ErrSameKey, "ERR TSDB: the source key and destination key should be different"},
	{keyspace.ErrSourceHasSource, "ERR TSDB: the source key already has a source rule"},
	{keyspace.ErrDestinationHasRules, "ERR TSDB: the destination key already has a dst rule"},
	{keyspace.ErrDestinationTaken, "ERR TSDB: the destination key already has a src rule"},
	{keyspace.ErrNoRule, "ERR TSDB: compaction rule does not exist"},
	{keyspace.ErrDeleteTooOld, "ERR TSDB: When a series has compactions, deleting samples or compaction buckets " +
		"beyond the series retention period is not possible"},
	{keyspace.ErrCrossShard, "CROSSSLOT Keys in request don't hash to the same slot"},
}

// temporary reports whether a command did nothing, and may succeed later.
func temporary(err error) bool {
	cutOff := errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
	return (errors.Is(err, fault.ErrTryAgain) || cutOff) && !errors.Is(err, fault.ErrOutcomeUnknown)
}

// fail writes an error. Clients resend after TRYAGAIN, so it is only for what has certainly done nothing.
func (r *request) fail(err error) {
	text := r.describe(err)
	if strings.HasPrefix(text, "TRYAGAIN") {
		r.client.setback = err
	}
	r.client.server.metrics.countError(err)
	r.out.Error(text)
}

func (r *request) describe(err error) string {
	if text, ok := errors.AsType[refusal](err); ok {
		return string(text)
	}
	for _, v := range verdicts {
		if errors.Is(err, v.err) {
			return string(v.text)
		}
	}
	switch {
	case errors.Is(err, errArity):
		return fmt.Sprintf("ERR wrong number of arguments for '%s' command", r.command.name)
	case errors.Is(err, fault.ErrForbidden):
		return "NOPERM " + err.Error()
	case errors.Is(err, fault.ErrInvalid):
		return "ERR TSDB: " + err.Error()
	}
	if !errors.Is(err, context.Canceled) {
		s := r.client.server
		s.logFailure.Do(func() { s.config.Logger.Error("a TS command failed", "error", err) })
	}
	switch {
	case temporary(err):
		return "TRYAGAIN " + err.Error()
	case errors.Is(err, fault.ErrOutcomeUnknown):
		return "ERR outcome unknown: " + strings.TrimPrefix(err.Error(), "outcome unknown: ")
	}
	return "ERR " + err.Error()
}

// unknownCommand begins as Redis's error does, by which clients find that a command is missing.
// It repeats no argument, since one may be a secret.
func unknownCommand(name string) error {
	return refusal(fmt.Sprintf("ERR unknown command '%.64s'; this port has only time series, so send it to Redis", name))
}

func unknownSubcommand(args []string) error {
	return refusal(fmt.Sprintf("ERR unknown subcommand '%.64s' of %s; this port has only time series, so send it to Redis", args[1], strings.ToUpper(args[0])))
}

func subcommandArity(args []string) error {
	return refusal("ERR wrong number of arguments for '" + strings.ToLower(args[0]+"|"+args[1]) + "' command")
}
