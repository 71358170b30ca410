//go:build !(linux || darwin || freebsd)

package localredis

import "math"

// freeBytes is unknown here, so a disk is found full only by a write that does not fit.
func freeBytes(string) uint64 { return math.MaxUint64 }
