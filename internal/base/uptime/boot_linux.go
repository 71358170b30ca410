package uptime

import (
	"os"
	"strings"
	"sync"
	"syscall"
	"time"
)

var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // Without it, the boot has no name.
	return strings.TrimSpace(string(id))
})

// sinceBoot counts the time in which the machine was suspended too.
func sinceBoot() (boot string, uptime time.Duration) {
	var info syscall.Sysinfo_t
	if syscall.Sysinfo(&info) != nil {
		return "", 0
	}
	return bootID(), time.Duration(info.Uptime) * time.Second
}
