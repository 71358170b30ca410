package table

import (
	"fmt"
	"slices"
)

const (
	// MaxRemarks is the most remarks of one sort that a report lists.
	MaxRemarks = 100
	maxNotes   = 20
)

// Remark is about one line of a file or one row of a query, numbered from 1. Line is
// zero if the input has no lines.
type Remark struct {
	Line int    `json:"line" doc:"0 if the input has no lines"`
	Text string `json:"text"`
}

// Report is what every import says about how it read a file.
type Report struct {
	// Bad counts the lines that could not be read, and Faults explains the first of them.
	Bad    int
	Faults []Remark
	// Notes are the choices made for the user, such as which column was taken.
	Notes []string
	// Flags are the words of a command line that makes the same choices.
	Flags []string
}

// Reject counts a line that could not be read.
func (r *Report) Reject(line int, err error) {
	r.Bad++
	if len(r.Faults) < MaxRemarks {
		r.Faults = append(r.Faults, Remark{line, err.Error()})
	}
}

// Notef adds a note, unless the report has it already or is full.
func (r *Report) Notef(format string, args ...any) {
	if len(r.Notes) == maxNotes {
		return
	}
	note := fmt.Sprintf(format, args...)
	if !slices.Contains(r.Notes, note) {
		r.Notes = append(r.Notes, note)
	}
}

// NoteTitles tells of the lines that were passed over as titles.
func (r *Report) NoteTitles(titles ...Remark) {
	for _, title := range titles {
		r.Notef("line %d, %.60q, is taken for a title", title.Line, title.Text)
	}
}

// NoteArray tells which part of a JSON object was read, unless key is empty.
func (r *Report) NoteArray(key string) {
	if key != "" {
		r.Notef("the records are those of the array %.60q; the rest of the JSON object is not read", key)
	}
}

// Flag adds a flag and its value, unless the value is empty.
func (r *Report) Flag(name, value string) {
	if value != "" {
		r.Flags = append(r.Flags, name, value)
	}
}
