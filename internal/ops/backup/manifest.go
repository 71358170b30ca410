package backup

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/dump"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/redisx"
)

const (
	// format is what is written. Format 1 is read too.
	format       = 2
	manifestName = "manifest.json"
	// checksumName has the manifest's checksum, as sha256sum prints it.
	checksumName = "manifest.sha256"
	// unfinishedName marks a folder that Redoubt is writing or removing. Without it, one
	// that has no manifest may be a backup that somebody is copying in.
	unfinishedName = "unfinished"
)

// manifest is a backup's last file, without which it is no backup.
type manifest struct {
	Format  int       `json:"format"`
	ID      string    `json:"id"`
	Prefix  string    `json:"prefix"`
	Began   time.Time `json:"began"`
	Ended   time.Time `json:"ended"`
	Cluster bool      `json:"cluster"`
	// Rotates is set if newer backups may push it out.
	Rotates bool           `json:"rotates"`
	Stores  []savedStore   `json:"stores"`
	Lost    []LostStore    `json:"lost,omitzero"`
	Missing []MissingStore `json:"missing,omitzero"`
}

type savedStore struct {
	Kind Kind `json:"kind"`
	dump.Store
	// Afterwards is in format 1 only: the command to run once the database has been restored.
	Afterwards string `json:"afterwards,omitzero"`
	Files      []file `json:"files,omitzero"`
}

func (s savedStore) name() Name { return Name{s.Kind, s.Name} }

type file struct {
	Name   string `json:"name"`
	Bytes  int64  `json:"bytes"`
	SHA256 string `json:"sha256"`
}

// LostStore is a store that an earlier backup has, and that vanished without being dropped.
type LostStore struct {
	Name
	Identity string `json:"identity"`
	LastIn   string `json:"last_in" doc:"The newest backup that has it"`
}

func (m *manifest) holds(name Name, identity string) bool {
	return slices.ContainsFunc(m.Stores, func(s savedStore) bool { return s.name() == name && s.Identity == identity })
}

func bytesOf(stores ...savedStore) (total int64) {
	for _, s := range stores {
		for _, f := range s.Files {
			total += f.Bytes
		}
	}
	return total
}

// An id sorts by time, and can be a folder's name anywhere.
const idLayout = "20060102-150405.000"

var idPattern = regexp.MustCompile(`^\d{8}-\d{6}\.\d{3}-[0-9a-f]{4}$`)

func newID(began time.Time) string { return began.Format(idLayout) + "-" + redisx.NewToken()[:4] }

// timeOf takes an id that matches idPattern.
func timeOf(id string) time.Time {
	began, _ := time.Parse(idLayout, id[:len(idLayout)])
	return began
}

func checksum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func checksumLine(manifest []byte) string { return checksum(manifest) + "  " + manifestName + "\n" }

func parseManifest(id string, data []byte, line string) (*manifest, error) {
	if line != checksumLine(data) {
		return nil, damaged(id, manifestName, "does not match "+checksumName)
	}
	var m manifest
	decoder := json.NewDecoder(strings.NewReader(string(data)))
	decoder.DisallowUnknownFields()
	unusable := func(s savedStore) bool {
		return !slices.Contains(kinds, s.Kind) || peer.CheckName("store", s.Name) != nil
	}
	unknown := func(l LostStore) bool { return !slices.Contains(kinds, l.Kind) }
	if decoder.Decode(&m) != nil || m.Format < 1 || m.Format > format || slices.ContainsFunc(m.Stores, unusable) || slices.ContainsFunc(m.Lost, unknown) {
		return nil, fault.Damagedf("backup %s has a manifest that this version cannot read; a newer Redoubt may have written it, so upgrade", id)
	} else if m.ID != id {
		return nil, fault.Damagedf("the folder %s holds backup %.40s; give it that name again", id, m.ID)
	}
	if m.Format == 1 {
		m.omitWhatHasNoData()
	}
	return &m, nil
}

func damaged(id, file, how string) error {
	return fault.Damagedf("backup %s is damaged: %s %s; use another copy of it, or another backup", id, file, how)
}
