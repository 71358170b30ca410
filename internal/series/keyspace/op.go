package keyspace

import (
	"errors"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/tsquery"
)

// Sample is a value at a time, in Unix milliseconds.
type Sample = tsquery.Sample

const (
	// Now, as the time of a sample, stands for the time on Redis's clock.
	Now = -1 << 63
	// MaxTime is the last millisecond of the year 9999.
	MaxTime = 253402300799_999
)

// Kind is what an [Op] does. Each comment names the fields that it reads besides Key, and its result.
type Kind uint8

// The kinds.
const (
	// Add adds Value at Time, and creates the key with Args.Settings if it is absent. N is the
	// sample's time, or the last one's if the key's Ignore drops it.
	Add Kind = iota + 1
	// AddExisting is Add for a key that must exist, as in TS.MADD.
	AddExisting
	// Increment adds a sample at Time that is Value more than the last. It is otherwise like Add.
	Increment
	// Get finds the last sample: N is its time, or -1 if there is none, and Found its value.
	// If Time is set, it also finds a key that has expired since then.
	Get
	// GetLatest is Get, but prefers the open bucket of the rule that writes to the key.
	GetLatest
	// GetOpen is Get for only that open bucket.
	GetOpen
	// DeleteRange deletes the samples from Time to Args.To. N counts them.
	DeleteRange
	// Create makes a key with Args.Settings.
	Create
	// Alter gives a key those of Args.Settings that Args.Fields names.
	Alter
	// CreateRule adds a rule of Args.Aggregator and Args.Grid, whose destination is Args.Other.
	CreateRule
	// DeleteRule deletes the rule whose destination is Args.Other.
	DeleteRule
	// Exists sets N to 1 if the key exists.
	Exists
	// Delete removes a key. N is 1 if it existed.
	Delete
	// Rename gives a key the name Args.Other, in place of any key of that name. N is 1.
	Rename
	// RenameIfFree is Rename, but sets N to 0 and does nothing if the name is taken.
	RenameIfFree
	// ExpireAt has a key expire at Time, if Args.When allows. N is 1 if it did so.
	ExpireAt
	// Persist takes a key's expiry away. N is 1 if it had one.
	Persist
	// ExpiryTime sets N to when the key expires, to -1 if it does not, and to -2 if it is absent.
	ExpiryTime

	// sweep removes a key that has expired, or else its samples that are past retention.
	sweep
	// flush removes as many of a shard's keys as fit in a transaction. N is 1 if some are left.
	flush
)

func (k Kind) adds() bool { return Add <= k && k <= Increment }
func (k Kind) gets() bool { return Get <= k && k <= GetOpen }

// writes reports whether a caller takes the op's result to say what is stored.
func (k Kind) writes() bool { return !k.gets() && k != Exists && k != ExpiryTime && k != sweep }

// Op is one command on one key, and then its result. What it points to is only borrowed.
type Op struct {
	Kind Kind
	// OnDuplicate, if set, replaces the key's policy. An Add that creates the key ignores it.
	OnDuplicate Policy
	// NoSum has an add stop with ErrSum rather than follow the policy Sum.
	NoSum bool
	Key   []byte
	// Time is in Unix milliseconds.
	Time  int64
	Value float64
	// Args may be nil, which stands for the zero Args.
	Args *Args

	N     int64
	Found float64
	// Err is one of this package's verdicts, Args.IfAbsent or Args.IfPresent, a limit that the key
	// is past, or the store's failure.
	Err error

	shard int32
	// joined keeps it in the transaction of the op before it.
	joined bool
	// failed is set once Err stands however the others are decided, and answered once any result does.
	failed, answered bool
	// key is what Key was last found to name.
	key *key
}

var noArgs Args

func (op *Op) args() *Args {
	if op.Args == nil {
		return &noArgs
	}
	return op.Args
}

// Args are what the rarer ops need.
type Args struct {
	Settings Settings
	Fields   Fields
	// IfAbsent fails an Add or Increment that would create its key, and IfPresent one that would
	// not. They are for options that count in only one of the two cases.
	IfAbsent, IfPresent error

	Other      []byte
	To         int64
	Aggregator tsquery.Aggregator
	Grid       tsquery.Grid
	When       Conditions
}

// Fields is a set of the settings that Alter can change.
type Fields uint8

// The fields.
const (
	SetRetention Fields = 1 << iota
	SetChunkSize
	SetPolicy
	SetIgnore
	SetLabels
)

// Conditions is a set of conditions on a key's expiry, all of which must hold.
type Conditions uint8

// The conditions NX, XX, GT and LT. No expiry counts as the latest.
const (
	IfNoExpiry Conditions = 1 << iota
	IfExpiry
	IfLater
	IfEarlier
)

// ErrSum is the failure of an op that has met the policy Sum despite NoSum, and of those of its call that
// were to be stored with it or after it. None of them has been carried out.
var ErrSum = errors.New("the key's duplicate policy is SUM")

// The verdicts. An op's Err is one of these itself, and not a wrapper of it.
var (
	ErrNoKey     = fault.Invalidf("the key does not exist")
	ErrKeyExists = fault.Invalidf("the key already exists")

	ErrTooOld       = fault.Invalidf("the sample is older than the key's retention")
	ErrDuplicate    = fault.Invalidf("the key's duplicate policy refuses the sample")
	ErrNotLatest    = fault.Invalidf("an increment cannot be earlier than the key's last sample")
	ErrIncrementNaN = fault.Invalidf("the key's last value is NaN, which cannot be incremented")
	ErrTimeRange    = fault.Invalidf("a timestamp must be from 0 to %d, the last millisecond of the year 9999", int64(MaxTime))

	ErrSameKey             = fault.Invalidf("a rule's source and destination must differ")
	ErrSourceHasSource     = fault.Invalidf("the source is the destination of a rule")
	ErrDestinationHasRules = fault.Invalidf("the destination is the source of a rule")
	ErrDestinationTaken    = fault.Invalidf("the destination already has a source")
	ErrNoRule              = fault.Invalidf("the rule does not exist")
	ErrDeleteTooOld        = fault.Invalidf("a key with rules cannot lose samples of a bucket that starts before its retention")

	ErrCrossShard = fault.Invalidf("the keys are in different shards; give them the same {hash tag}")

	errBadRule = fault.Invalidf("a rule needs an aggregator, a positive bucket duration and an alignment that is not negative")
)
