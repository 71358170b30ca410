package bandisk

import (
	"errors"
	"io/fs"
	"os"
	"strconv"

	"github.com/redoubt/redoubt/internal/blocklist/banledger"
)

const ledgerFolder, headFile = "ledger", "head"

// LedgerFolder holds the last ledger that a server gave to bouncers: its head, and a file for
// each page. None is synced, since it matters only if Redis loses its own copy as well. It is
// for one goroutine at a time.
type LedgerFolder struct {
	folder *Folder
	// saved is what the files hold, as far as this process has read or written them.
	saved *banledger.Ledger
}

// Ledger opens the folder of the list's ledger, inside this one.
func (f *Folder) Ledger() *LedgerFolder {
	return &LedgerFolder{folder: folderAt(f.file(ledgerFolder)), saved: &banledger.Ledger{}}
}

// Load returns nil if there is no readable head. If a page is not the one that the head names,
// it is left out, and the ledger stands for no state of the list.
func (f *LedgerFolder) Load() *banledger.Ledger {
	data, _ := os.ReadFile(f.folder.file(headFile))
	head, sums, err := banledger.DecodeHead(string(data))
	if err != nil {
		return nil
	}
	l := &banledger.Ledger{Head: head}
	for i, sum := range sums {
		if sum == 0 {
			continue
		}
		data, _ := os.ReadFile(f.folder.file(strconv.Itoa(i)))
		if page, err := banledger.DecodePage(string(data)); err == nil && page.Sum() == sum {
			l.Pages[i] = page
		} else {
			l.Origin, l.AllowanceEnds = banledger.Origin{Identity: head.Identity}, 0
		}
	}
	f.saved = l
	return l
}

// Save writes the pages that have changed. It leaves them for later while another process writes.
func (f *LedgerFolder) Save(l *banledger.Ledger) error {
	if l == f.saved {
		return nil
	}
	if _, err := os.Stat(f.folder.path); errors.Is(err, fs.ErrNotExist) {
		f.saved = &banledger.Ledger{}
	}
	if err := os.MkdirAll(f.folder.path, 0o700); err != nil {
		return f.folder.unwritable(err)
	}
	if locked, err := f.folder.lock.TryLock(); !locked {
		return f.folder.unwritable(err)
	}
	return errors.Join(f.folder.unwritable(f.write(l)), f.folder.Close())
}

func (f *LedgerFolder) write(l *banledger.Ledger) error {
	for i, page := range l.Pages {
		if page.Sum() == f.saved.Pages[i].Sum() {
			continue
		}
		if err := f.folder.replace(strconv.Itoa(i), []byte(page.Data()), false); err != nil {
			return err
		}
	}
	err := f.folder.replace(headFile, []byte(l.EncodeHead(0)), false)
	if err == nil {
		f.saved = l
	}
	return err
}
