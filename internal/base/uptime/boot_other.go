//go:build !linux

package uptime

import "time"

func sinceBoot() (boot string, uptime time.Duration) { return "", 0 }
