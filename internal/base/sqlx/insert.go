package sqlx

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A bulk load needs nothing of the driver, nor any right but INSERT, which COPY and LOAD DATA
// would. Its cost lies in binding each value, so it binds as few as the dialect allows.

const (
	// fewestInBulk is how many rows make a load worth its longer statement.
	fewestInBulk = 16
	// statementBytes is well within the least max_allowed_packet that MySQL comes with.
	statementBytes = 512 << 10
	// valuesPerStatement is within the 999 that old SQLite allows. Some of its drivers take quadratic time to bind more.
	valuesPerStatement = 256
	rowsPerArray       = 20_000
)

func (s *session) Insert(ctx context.Context, head string, columns int, values []any) error {
	return s.Upsert(ctx, head, columns, values, "")
}

// Upsert is Insert with a clause, in the dialect's own terms, for the rows that exist. It takes their locks in order.
func (s *session) Upsert(ctx context.Context, head string, columns int, values []any, clause string) error {
	if columns < 1 || len(values)%columns != 0 {
		return fmt.Errorf("sqlx: %d values do not fill rows of %d columns", len(values), columns)
	}
	r := rows{columns, values, clause}
	switch {
	case r.count() < fewestInBulk || !r.plainlyTyped():
		return s.insertBound(ctx, head, r)
	case s.dialect == Postgres:
		return s.insertArrays(ctx, head, r)
	case s.dialect == MySQL && slices.ContainsFunc(values, needsConversion):
		return s.insertBound(ctx, head, r)
	case s.dialect == MySQL:
		return s.insertLiterals(ctx, head, r)
	}
	return s.insertPrepared(ctx, head, r)
}

// rows is a flat list of values, row after row.
type rows struct {
	columns int
	values  []any
	// clause ends each statement that inserts them.
	clause string
}

func (r rows) count() int { return len(r.values) / r.columns }

// plainlyTyped reports whether each column is all int64, all string or all []byte.
func (r rows) plainlyTyped() bool {
	for row := range slices.Chunk(r.values, r.columns) {
		for i, value := range row {
			if name := typeOf(value); name == "" || name != typeOf(r.values[i]) {
				return false
			}
		}
	}
	return true
}

// typeOf returns PostgreSQL's name for the type of a value, or "" if it is not a plain one.
func typeOf(value any) string {
	switch value.(type) {
	case int64:
		return "bigint"
	case string:
		return "text"
	case []byte:
		return "bytea"
	}
	return ""
}

// split returns the values of the columns in which all rows agree, and the numbers of the
// others, of which there is one at least. term spells the n-th of either, for a SELECT.
func (r rows) split(term func(n int, varies bool, first any) string) (selected string, constants []any, varying []int) {
	terms := make([]string, r.columns)
	for i, first := range r.values[:r.columns] {
		if r.varies(i) || i == r.columns-1 && len(varying) == 0 {
			varying = append(varying, i)
			terms[i] = term(len(varying), true, first)
		} else {
			constants = append(constants, first)
			terms[i] = term(len(constants), false, first)
		}
	}
	return strings.Join(terms, ", "), constants, varying
}

func (r rows) varies(column int) bool {
	first, isBytes := r.values[column].([]byte)
	for i := column; i < len(r.values); i += r.columns {
		if isBytes && !bytes.Equal(r.values[i].([]byte), first) || !isBytes && r.values[i] != r.values[column] {
			return true
		}
	}
	return false
}

// tuples returns placeholders for some rows, as in "(?, ?), (?, ?)".
func tuples(rows, columns int) string {
	row := "(" + Marks(columns) + ")"
	return row + strings.Repeat(", "+row, rows-1)
}

func (s *session) insertBound(ctx context.Context, head string, r rows) error {
	for some := range slices.Chunk(r.values, max(valuesPerStatement/r.columns, 1)*r.columns) {
		if _, err := s.Exec(ctx, head+" VALUES "+tuples(len(some)/r.columns, r.columns)+r.clause, some...); err != nil {
			return err
		}
	}
	return nil
}

// insertPrepared runs one statement again and again, and binds a constant once each time.
func (s *session) insertPrepared(ctx context.Context, head string, r rows) error {
	if s.lost != nil {
		return s.lost
	}
	selected, constants, varying := r.split(func(n int, varies bool, _ any) string {
		if varies {
			return "column" + strconv.Itoa(n)
		}
		return "?"
	})
	count := min(max(valuesPerStatement/len(varying), 1), r.count())
	// A statement that may have to be undone alone first copies each page that it changes. An error undoes the whole transaction anyway.
	head = strings.Replace(head, "INSERT INTO", "INSERT OR FAIL INTO", 1)
	// With no WHERE, SQLite would take a clause's ON for that of a join.
	prepared, err := s.on.PrepareContext(ctx, s.rewrite(head+" SELECT "+selected+" FROM (VALUES "+tuples(count, len(varying))+") WHERE 1"+r.clause))
	if err != nil {
		return s.failed(ctx, err)
	}
	defer prepared.Close()
	args := constants
	for ; r.count() >= count; r.values = r.values[count*r.columns:] {
		args = args[:len(constants)]
		for row := range slices.Chunk(r.values[:count*r.columns], r.columns) {
			for _, column := range varying {
				args = append(args, row[column])
			}
		}
		if _, err := prepared.ExecContext(ctx, args...); err != nil {
			return s.failed(ctx, err)
		}
	}
	return s.insertBound(ctx, head, r)
}

// insertArrays binds each column as the text of one array.
func (s *session) insertArrays(ctx context.Context, head string, r rows) error {
	var arrays, names []string
	selected, constants, varying := r.split(func(n int, varies bool, first any) string {
		if !varies {
			return "?::" + typeOf(first)
		}
		arrays, names = append(arrays, "?::"+typeOf(first)+"[]"), append(names, "column"+strconv.Itoa(n))
		return names[n-1]
	})
	query := head + " SELECT " + selected + " FROM unnest(" + strings.Join(arrays, ", ") + ") AS u (" + strings.Join(names, ", ") + ")" + r.clause
	for some := range slices.Chunk(r.values, rowsPerArray*r.columns) {
		args := slices.Clone(constants)
		for _, column := range varying {
			args = append(args, arrayOf(some[column:], r.columns))
		}
		if _, err := s.Exec(ctx, query, args...); err != nil {
			return err
		}
	}
	return nil
}

// arrayOf spells the first of some values, and every n-th after it, as an array of PostgreSQL's.
func arrayOf(values []any, n int) string {
	array := []byte{'{'}
	for i := 0; i < len(values); i += n {
		array = append(appendElement(array, values[i]), ',')
	}
	return string(append(array[:len(array)-1], '}'))
}

var elementEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func appendElement(buf []byte, value any) []byte {
	switch value := value.(type) {
	case int64:
		return strconv.AppendInt(buf, value, 10)
	case string:
		return append(append(append(buf, '"'), elementEscaper.Replace(value)...), '"')
	}
	return hex.AppendEncode(append(buf, `\\x`...), value.([]byte))
}

// needsConversion reports whether a value is text beyond ASCII. MySQL converts that from the
// connection's character set if it is bound, and back when it is read, but leaves a literal as it is.
func needsConversion(value any) bool {
	text, _ := value.(string)
	return strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
}

// insertLiterals spells the values in the statement, which spares MySQL a prepare.
func (s *session) insertLiterals(ctx context.Context, head string, r rows) error {
	buf := []byte(s.rewrite(head) + " VALUES ")
	for start := len(buf); len(r.values) > 0; buf = buf[:start] {
		for ; len(r.values) > 0 && len(buf) < statementBytes; r.values = r.values[r.columns:] {
			buf = append(buf, '(')
			for _, value := range r.values[:r.columns] {
				buf = append(appendLiteral(buf, value), ',')
			}
			buf = append(buf[:len(buf)-1], ')', ',')
		}
		if _, err := s.exec(ctx, string(buf[:len(buf)-1])+s.rewrite(r.clause)); err != nil {
			return err
		}
	}
	return nil
}

// appendLiteral spells all text in hexadecimal, which no SQL mode or character set can read as anything but a value.
func appendLiteral(buf []byte, value any) []byte {
	switch value := value.(type) {
	case int64:
		return strconv.AppendInt(buf, value, 10)
	case string:
		return append(hex.AppendEncode(append(buf, "X'"...), []byte(value)), '\'')
	}
	return append(hex.AppendEncode(append(buf, "X'"...), value.([]byte)), '\'')
}
