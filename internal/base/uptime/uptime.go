// Package uptime pairs a reading of a wall clock with this machine's uptime. A process that
// finds an earlier pair of the same boot can tell a jump of that clock from time that has passed.
package uptime

import (
	"fmt"
	"math/rand/v2"
	"time"
)

const (
	// Tolerance is how far a clock may stray from the uptime without having jumped.
	Tolerance = time.Minute
	// Probation is how long a clock that has jumped must keep to its new time to be believed.
	// Nothing else can tell whether it has gone wrong, or has been put right.
	Probation = 10 * time.Minute
)

// Stamp is a time on a wall clock, and the uptime at that moment. Both are in microseconds.
type Stamp struct {
	Time int64
	// Boot names what Uptime counts from. It is empty if that is not known.
	Boot   string
	Uptime int64
}

// Where the system does not name its boots, uptime counts from the start of this process.
var processBoot, processBegan = fmt.Sprintf("process-%016x", rand.Uint64()), time.Now()

// Now returns the stamp of a wall clock's present time.
func Now(wall int64) Stamp {
	if boot, uptime := sinceBoot(); boot != "" {
		return Stamp{wall, boot, uptime.Microseconds()}
	}
	return Stamp{wall, processBoot, time.Since(processBegan).Microseconds()}
}

// Shared reports whether other processes can compare their stamps with s.
func (s Stamp) Shared() bool { return s.Boot != processBoot }

// SameBoot reports whether two stamps' uptimes can be compared.
func (s Stamp) SameBoot(other Stamp) bool { return s.Boot != "" && s.Boot == other.Boot }

// Jump returns how far the wall clock has been set forward since a stamp of the same boot.
func (s Stamp) Jump(earlier Stamp) time.Duration {
	return time.UnixMicro(s.Time - s.Uptime).Sub(time.UnixMicro(earlier.Time - earlier.Uptime))
}

// Origin spells the boot and the uptime, for [Parse].
func (s Stamp) Origin() string { return fmt.Sprint(s.Uptime, " ", s.Boot) }

// Parse returns the stamp of a time and its origin. One that is missing or malformed leaves the boot unknown.
func Parse(wall int64, origin string) Stamp {
	s := Stamp{Time: wall}
	_, _ = fmt.Sscan(origin, &s.Uptime, &s.Boot)
	return s
}
