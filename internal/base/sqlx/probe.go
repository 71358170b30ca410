package sqlx

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Probe looks up each of many keys in one index. It is spelled so that no planner can turn it
// into a join that reads the whole table, as it might where its statistics are out of date.
type Probe struct {
	Select, From string
	// Where picks the rows of one key, and has a ? for each of its values. Each of those is an
	// int64, a string or a []byte, as its column's type asks.
	Where string
	// Index is the one that serves Where, like "{entries_by_time}". The default is the primary key.
	Index string
	// Newest makes MySQL lock the rows, and so read the newest even in REPEATABLE READ.
	Newest bool
}

const (
	// keysPerAlternative is well within what MySQL's range optimizer takes on before it gives up and scans.
	keysPerAlternative = 1000
	// valuesPerList is below the number from which MariaDB turns a list into a join.
	valuesPerList = 999
)

// equalities matches a condition that ends in columns which equal a key's values, and finds what comes before those.
var equalities = regexp.MustCompile(`^((?:\w+ = -?\d+ AND )*)(\w+ = \?(?: AND \w+ = \?)*)$`)

func (s *session) Probe(ctx context.Context, p Probe, keys []any, row rowFunc) error {
	where := strings.Split(p.Where, "?")
	width := len(where) - 1
	most, spell := valuesPerStatement/width, s.probeValues
	switch s.dialect {
	case Postgres:
		most, spell = rowsPerArray, s.probeArrays
	case MySQL:
		most, spell = keysPerAlternative, s.probeAlternatives
		if len(keys) > fewestInBulk*width && equalities.MatchString(p.Where) {
			most, spell = valuesPerList/width, s.probeList
		}
	}
	for some := range slices.Chunk(keys, most*width) {
		statement, args := spell(p, where, rows{columns: width, values: some})
		if err := s.query(ctx, statement, args, row); err != nil {
			return err
		}
	}
	return nil
}

// onColumns joins the parts of a condition with the columns of the keys, column1 and so on.
func onColumns(where []string) string {
	condition := where[0]
	for i, part := range where[1:] {
		condition += "column" + strconv.Itoa(i+1) + part
	}
	return condition
}

// probeValues relies on CROSS JOIN, whose order SQLite keeps.
func (s *session) probeValues(p Probe, where []string, keys rows) (string, []any) {
	return s.rewrite("SELECT " + p.Select + " FROM (VALUES " + tuples(keys.count(), keys.columns) + ") CROSS JOIN " + p.From + " WHERE " + onColumns(where)), keys.values
}

// probeArrays relies on OFFSET, which makes PostgreSQL run the subquery for each key.
func (s *session) probeArrays(p Probe, where []string, keys rows) (string, []any) {
	arrays, names, args := make([]string, keys.columns), make([]string, keys.columns), make([]any, keys.columns)
	for i, first := range keys.values[:keys.columns] {
		arrays[i], names[i], args[i] = "?::"+typeOf(first)+"[]", "column"+strconv.Itoa(i+1), arrayOf(keys.values[i:], keys.columns)
	}
	return s.rewrite("SELECT " + p.Select + " FROM unnest(" + strings.Join(arrays, ", ") + ") AS k (" + strings.Join(names, ", ") +
		"), LATERAL (SELECT * FROM " + p.From + " WHERE " + onColumns(where) + " OFFSET 0) AS found"), args
}

// probeList takes MySQL linear time to plan, where alternatives take quadratic.
func (s *session) probeList(p Probe, _ []string, keys rows) (string, []any) {
	parts := equalities.FindStringSubmatch(p.Where)
	columns := strings.NewReplacer(" = ? AND ", ", ", " = ?", "").Replace(parts[2])
	buf := append(s.forcedSelect(p), parts[1]+"("+columns+") IN ("...)
	for key := range slices.Chunk(keys.values, keys.columns) {
		buf = append(buf, '(')
		for _, value := range key {
			buf = append(appendLiteral(buf, value), ',')
		}
		buf = append(buf[:len(buf)-1], ')', ',')
	}
	return string(buf[:len(buf)-1]) + ")" + p.locking(), nil
}

func (s *session) forcedSelect(p Probe) []byte {
	return []byte(s.rewrite("SELECT " + p.Select + " FROM " + p.From + " FORCE INDEX (" + cmp.Or(p.Index, "PRIMARY") + ") WHERE "))
}

func (p Probe) locking() string {
	if p.Newest {
		return " FOR UPDATE"
	}
	return ""
}

func (s *session) probeAlternatives(p Probe, where []string, keys rows) (string, []any) {
	const or = " OR "
	buf := s.forcedSelect(p)
	for key := range slices.Chunk(keys.values, keys.columns) {
		buf = append(append(buf, '('), where[0]...)
		for i, value := range key {
			buf = append(appendLiteral(buf, value), where[i+1]...)
		}
		buf = append(append(buf, ')'), or...)
	}
	return string(buf[:len(buf)-len(or)]) + p.locking(), nil
}
