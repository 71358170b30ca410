package formats_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/sqlx"
)

func readText(path string) string {
	return string(must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(path))))))))
}

func (s *site) writeText(path, text string) {
	var packed bytes.Buffer
	w := must(gzip.NewWriterLevel(&packed, gzip.BestCompression))
	must(io.WriteString(w, text))
	s.check(w.Close())
	s.check(os.MkdirAll(filepath.Dir(path), 0o750))
	s.check(os.WriteFile(path, packed.Bytes(), 0o600))
}

// saveKeys writes plain commands, one a line with a tab between quoted words, since one
// server's DUMP or RDB file does not load into another.
func (s *site) saveKeys(folder string) {
	ctx := s.Context()
	var text strings.Builder
	emit := func(words ...string) {
		for i, word := range words {
			words[i] = strconv.QuoteToASCII(word)
		}
		text.WriteString(strings.Join(words, "\t") + "\n")
	}
	for _, key := range sorted(must(s.Redis.Keys(ctx, s.Prefix+":*").Result())) {
		if must(s.Redis.TTL(ctx, key).Result()) > 0 {
			s.Fatalf("%s has a TTL, which cannot be saved", key)
		}
		switch kind := must(s.Redis.Type(ctx, key).Result()); kind {
		case "string":
			emit("SET", key, must(s.Redis.Get(ctx, key).Result()))
		case "list":
			emit(append([]string{"RPUSH", key}, must(s.Redis.LRange(ctx, key, 0, -1).Result())...)...)
		case "set":
			emit(append([]string{"SADD", key}, must(s.Redis.SMembers(ctx, key).Result())...)...)
		case "hash":
			words := []string{"HSET", key}
			for field, value := range must(s.Redis.HGetAll(ctx, key).Result()) {
				words = append(words, field, value)
			}
			emit(words...)
		case "zset":
			words := []string{"ZADD", key}
			for _, z := range must(s.Redis.ZRangeWithScores(ctx, key, 0, -1).Result()) {
				words = append(words, strconv.FormatFloat(z.Score, 'f', -1, 64), z.Member.(string))
			}
			emit(words...)
		case "stream":
			s.saveStream(key, emit)
		case "TSDB-TYPE":
			s.saveModuleKey(key, emit)
		default:
			s.Fatalf("%s is a %s, which cannot be saved", key, kind)
		}
	}
	s.writeText(filepath.Join(folder, keysFile), text.String())
}

func (s *site) saveStream(key string, emit func(...string)) {
	// The client's own XRange would lose the order of the fields.
	items := must(s.Redis.Do(s.Context(), "XRANGE", key, "-", "+").Slice())
	for _, item := range items {
		words := []string{"XADD", key, item.([]any)[0].(string)}
		for _, word := range item.([]any)[1].([]any) {
			words = append(words, word.(string))
		}
		emit(words...)
	}
	if last := must(s.Redis.XInfoStream(s.Context(), key).Result()).LastGeneratedID; len(items) == 0 {
		emit("XADD", key, "MAXLEN", "0", last, "", "")
	} else {
		emit("XSETID", key, last)
	}
}

func (s *site) saveModuleKey(key string, emit func(...string)) {
	words := []string{"TS.CREATE", key, "RETENTION", "0", "ENCODING", "COMPRESSED", "CHUNK_SIZE", "4096", "DUPLICATE_POLICY", "LAST", "IGNORE", "0", "0", "LABELS"}
	for name, value := range must(s.Redis.TSInfo(s.Context(), key).Result())["labels"].(map[any]any) {
		words = append(words, name.(string), value.(string))
	}
	emit(words...)
	for _, p := range must(s.Redis.TSRange(s.Context(), key, 0, math.MaxInt).Result()) {
		emit("TS.ADD", key, fmt.Sprint(p.Timestamp), fmt.Sprint(p.Value))
	}
}

func (s *site) loadKeys(folder string) {
	pipe := s.Redis.Pipeline()
	for line := range strings.Lines(readText(filepath.Join(folder, keysFile))) {
		var command []any
		for word := range strings.SplitSeq(strings.TrimSpace(line), "\t") {
			command = append(command, must(strconv.Unquote(word)))
		}
		pipe.Do(s.Context(), command...)
	}
	must(pipe.Exec(s.Context()))
}

// saveTables writes the migrations as they are now, and then the rows.
func (s *site) saveTables(folder string, dialect sqlx.Dialect) {
	script := must(blocklist.Migrations(string(dialect), s.Prefix)) + must(graph.Migrations(string(dialect), s.Prefix))
	for _, table := range regexp.MustCompile(`(?:CREATE TABLE|RENAME TO) (\w+)`).FindAllStringSubmatch(script, -1) {
		name := table[1]
		if name == "IF" || strings.Contains(script, "DROP TABLE "+name+";") || strings.Contains(script, name+" RENAME TO ") {
			continue
		}
		if rows := s.rowsOf(name, dialect); len(rows) > 0 {
			script += fmt.Sprintf("\nINSERT INTO %s VALUES\n%s;\n", name, strings.Join(rows, ",\n"))
		}
	}
	s.writeText(filepath.Join(folder, tablesFile), script)
}

func (s *site) rowsOf(table string, dialect sqlx.Dialect) (tuples []string) {
	rows := must(s.SQL.QueryContext(s.Context(), "SELECT * FROM "+table))
	defer rows.Close()
	for rows.Next() {
		values := make([]any, len(must(rows.Columns())))
		for i := range values {
			values[i] = new(any)
		}
		s.check(rows.Scan(values...))
		var literals []string
		for _, value := range values {
			literals = append(literals, literal(*value.(*any), dialect))
		}
		tuples = append(tuples, "("+strings.Join(literals, ", ")+")")
	}
	s.check(rows.Err())
	return tuples
}

func literal(value any, dialect sqlx.Dialect) string {
	switch value := value.(type) {
	case nil:
		return "NULL"
	case string:
		return "'" + strings.ReplaceAll(value, "'", "''") + "'"
	case []byte:
		if dialect == sqlx.Postgres {
			return fmt.Sprintf(`'\x%x'`, value)
		}
		return fmt.Sprintf("X'%x'", value)
	default:
		return strconv.FormatInt(value.(int64), 10)
	}
}

func (s *site) loadTables(folder string) {
	script := strings.TrimSuffix(readText(filepath.Join(folder, tablesFile)), ";\n")
	for statement := range strings.SplitSeq(script, ";\n") {
		must(s.SQL.ExecContext(s.Context(), statement))
	}
}
