package blocklist

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/files/listfile"
)

// A pipe or a file that was cut short ends just as a whole one does. So a replacement is judged
// by how its files end, by whether they have lost the entries with which they used to end, and by
// what it would do. A feed that churns adds about as much as it removes. One that was cut only removes.

// fileEnd is what may show that a file is not all there.
type fileEnd struct {
	name string
	// symptom is what is odd about it, if anything.
	symptom string
	// sealed is set if a cut on its way here would have been an error, and ragged if it does not end cleanly.
	sealed, ragged bool
	// unended is the value of a last line that has no line end.
	unended ban.Key
	tail    tail
	// lostTail is set if the entries with which it ended last time have gone as if cut off.
	lostTail bool
}

// admitFile refuses a replacement or a download that is unfit for any source, and notes how it ends.
func (im *Import) admitFile(name string, s listfile.Summary, options FileOptions, entries []ban.Hashed) error {
	download := cmp.Or(options.Download, &Download{})
	sealed := s.End.Sealed || download.Whole
	file := fileEnd{name: name, sealed: sealed, ragged: s.End.Ragged(), unended: s.End.Key, tail: tailOf(entries)}
	good := s.Read + s.Skipped
	switch {
	case im.options.Force, !im.options.Replace && options.Download == nil:
	case s.End.Broken:
		return fault.Invalidf("it breaks off in the middle of its last line; get a whole copy, or force it (--force)")
	case options.Download != nil && !sealed && s.End.Unended && !download.UsuallyRagged:
		return fault.Invalidf("it ends where the connection closed, with no line end, so it may be cut short; if it always ends so, force it once (--force)")
	case s.Bad > good && !options.ExpectBad:
		return fault.Invalidf("most of its lines are bad, as line %d is: %s; if the rest is what you want, say so with --skip-bad",
			s.Faults[0].Line, s.Faults[0].Text)
	case s.End.Unended && !download.UsuallyRagged:
		file.symptom = "has no line end after its last line"
	case s.End.Bad && !download.UsuallyRagged:
		file.symptom = "ends in a bad line"
	case s.Bad*50 > good && !options.ExpectBad:
		file.symptom = "has " + amount.Of(s.Bad, "bad line")
	}
	im.files = append(im.files, file)
	return nil
}

// checkWhole refuses a replacement that does what a file would if it were cut short.
func (im *Import) checkWhole(changes []ban.Hashed) error {
	r := &im.report
	had, lost := im.had(), r.Removed-r.Added
	for _, f := range im.files {
		endsInNew, cutFrom := traceLastValue(f.unended, changes)
		var why string
		switch {
		case f.symptom != "" && lost > 5 && (endsInNew || lost > had/50) && r.Removed > 2*r.Added:
			why = "it " + f.symptom
		case lost > f.mostToLose(had) && im.mostlyRemoves():
			why = "nothing shows that it is all there"
		case endsInNew && cutFrom != "":
			why = fmt.Sprintf("it ends in %.60q, where the source has %.60q", f.unended.Value(), cutFrom)
		case f.lostTail && !f.sealed:
			why = "the entries with which it ended last time are gone"
		}
		if why != "" {
			return fault.Invalidf("%s seems to be cut short: %s, and it would remove %s of source %q while adding %d; get a whole copy, or force it (--force)",
				f.name, why, amount.Of(r.Removed, "entry"), im.note.Source, r.Added)
		}
	}
	return nil
}

// had is how many entries the source has, of those that the import replaces.
func (im *Import) had() int { return len(im.entries) - im.report.Added + im.report.Removed }

func (im *Import) mostlyRemoves() bool { return im.report.Removed > 4*im.report.Added }

// mostToLose is by how much a file that does little but remove may shrink its source. A filter
// such as grep ends even half a line, so a clean end proves nothing by itself.
func (f fileEnd) mostToLose(had int) int {
	switch {
	case !f.sealed:
		return max(100, had/50)
	case f.ragged:
		return max(100, had/4)
	}
	return had
}

// traceLastValue reports whether a last value is new, and returns one that starts with it and would be removed.
func traceLastValue(last ban.Key, changes []ban.Hashed) (isNew bool, cutFrom string) {
	if last == "" {
		return false, ""
	}
	half := last.Value()
	for _, e := range changes {
		switch {
		case e.Action != ban.Remove:
			isNew = isNew || e.Key == last
		case cutFrom == "" && e.Key.Kind() == last.Kind() && strings.HasPrefix(e.Key.Value(), half):
			cutFrom = e.Key.Value()
		}
	}
	return isNew, cutFrom
}
