package banpage

import (
	"encoding/binary"
	"strings"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// runWriter gathers the entries of a page whose keys have one form.
type runWriter struct {
	form  form
	notes []*ban.Note
	// columns has the keys' numbers. A form that has none has texts.
	columns [][]uint64
	texts   []string
	reach   uint64
}

func newRunWriter(f form, expected int) *runWriter {
	w := &runWriter{form: f, notes: make([]*ban.Note, 0, expected), columns: make([][]uint64, f.width())}
	for i := range w.columns {
		w.columns[i] = make([]uint64, 0, expected)
	}
	return w
}

func (w *runWriter) add(e ban.Entry, n *numbers) {
	w.notes = append(w.notes, e.Note)
	for i := range w.columns {
		w.columns[i] = append(w.columns[i], n[i])
	}
	if w.form.isRange() {
		w.reach = max(w.reach, w.form.reach(*n))
	} else if len(w.columns) == 0 {
		w.texts = append(w.texts, w.form.text(e.Key))
	}
}

// appendTo also appends the entries' notes to some others, in the order of the run.
func (w *runWriter) appendTo(buf []byte, notes []*ban.Note) ([]byte, []*ban.Note) {
	buf = binary.AppendUvarint(append(buf, byte(w.form)), uint64(len(w.notes)))
	if w.form.isText() {
		prefix := cutCommonPrefix(w.texts)
		return appendTexts(wire.AppendBytes(buf, prefix), w.texts), append(notes, w.notes...)
	}
	if w.form.isRange() {
		buf = binary.AppendUvarint(buf, w.reach)
	}
	indexes, inOrder := order(w.columns[0]), make([]uint64, len(w.notes))
	for c, column := range w.columns {
		for i, index := range indexes {
			inOrder[i] = column[index]
		}
		if c == 0 {
			buf = appendSorted(buf, inOrder)
		} else {
			buf = appendColumn(buf, inOrder)
		}
	}
	for _, index := range indexes {
		notes = append(notes, w.notes[index])
	}
	return buf, notes
}

func cutCommonPrefix(texts []string) string {
	prefix := texts[0]
	for _, text := range texts {
		for !strings.HasPrefix(text, prefix) {
			prefix = prefix[:len(prefix)-1]
		}
	}
	for i := range texts {
		texts[i] = texts[i][len(prefix):]
	}
	return prefix
}

// run is the stored keys of one form. Reading one unpacks none of them.
type run struct {
	form  form
	count int

	// reach is the most by which a range goes past its first number.
	reach  uint64
	firsts sortedColumn
	others [len(numbers{}) - 1]column

	prefix string
	texts  textColumn
}

// read takes a run of at most so many keys.
func (u *run) read(r *reader, most int) {
	*u = run{form: form(r.Byte()), count: r.Count(most)}
	if u.form.isText() {
		u.prefix, u.texts = r.text(), r.textColumn(u.count)
		if len(u.prefix) > ban.MaxValueBytes {
			r.Fail()
		}
		return
	}
	if u.form.width() == 0 {
		r.Fail()
		return
	}
	if u.form.isRange() {
		u.reach = r.Uvarint()
	}
	u.firsts = r.sortedColumn(u.count)
	for i := range u.form.width() - 1 {
		u.others[i] = r.column(u.count)
	}
}

func (u *run) numbers(i int, first uint64) numbers {
	return numbers{first, u.others[0].at(i), u.others[1].at(i), u.others[2].at(i)}
}

// unpack adds all the keys to some others, and reports whether it could.
func (u *run) unpack(keys *joinedKeys) bool {
	if u.form.isText() {
		return u.texts.each(u.count, func(_ int, rest string) { keys.end(u.form.appendTextKey(keys.bytes, u.prefix, rest)) })
	}
	u.firsts.each(func(i int, first uint64) { keys.end(u.form.appendKey(keys.bytes, u.numbers(i, first))) })
	return true
}

// joinedKeys is keys end to end, so that a page's take one allocation.
type joinedKeys struct {
	bytes []byte
	ends  []int
}

// end takes the bytes with one more key appended.
func (k *joinedKeys) end(bytes []byte) { k.bytes, k.ends = bytes, append(k.ends, len(bytes)) }

// sought is a key to find, already split.
type sought struct {
	key     ban.Key
	form    form
	numbers numbers
}

// find visits the keys that cover one, with their indexes, and reports whether it could.
func (u *run) find(s *sought, visit func(int, ban.Key)) bool {
	first := s.numbers[0]
	switch {
	case u.form.isRange() && !s.form.isID():
		u.firsts.between(first-min(first, u.reach), first, func(i int, start uint64) {
			var room [1 + 2*16]byte
			if n := u.numbers(i, start); first-start <= u.form.reach(n) {
				key := ban.Key(u.form.appendKey(room[:0], n))
				if key.Covers(s.key) {
					visit(i, key)
				}
			}
		})
	case u.form != s.form:
	case u.form.isText():
		wanted, possible := strings.CutPrefix(u.form.text(s.key), u.prefix)
		return !possible || u.texts.each(u.count, func(i int, rest string) {
			if rest == wanted {
				visit(i, s.key)
			}
		})
	default:
		u.firsts.between(first, first, func(i int, _ uint64) {
			if u.numbers(i, first) == s.numbers {
				visit(i, s.key)
			}
		})
	}
	return true
}
