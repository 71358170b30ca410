package budget

import (
	"github.com/dustin/go-humanize"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// MostDisk is how many bytes of temporary files a budget's accounts may hold together.
const MostDisk = 2 << 30

// ReachDisk holds as much more of the disk as makes up a total, until the account closes. Like
// Hold, it never waits, and its error says whether the request could fit alone.
func (a *Account) ReachDisk(total int64) error {
	if a == nil {
		return nil
	} else if total > MostDisk {
		return fault.Newf(fault.ErrTooLarge, "the request needs more than the %s of temporary files that a server allows; "+
			"split it, or use the command instead", humanize.IBytes(MostDisk))
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	more := total - a.disk
	if a.closed || more <= 0 {
		return nil
	}
	if all := a.budget.disk.Add(more); all > MostDisk {
		a.budget.disk.Add(-more)
		return fault.TryAgainf("other requests hold the room for temporary files that this one needs; try again when they have ended")
	}
	a.disk = total
	return nil
}
