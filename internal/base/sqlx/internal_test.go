package sqlx

import (
	"database/sql"
	"regexp"
	"strings"
	"testing"
)

func TestTablePrefixesAreSafeAndDistinct(t *testing.T) {
	safe, seen := regexp.MustCompile(`^[a-z][a-z0-9_]{0,32}$`), map[string]string{}
	for _, prefix := range []string{
		"rd", "RD", "rd_", "rd:", "rd.", "a-b", "a_b", "a/b", "ab", "9", "9a", "...", "sqlite", "SQLite", "sqlite_x",
		strings.Repeat("a", 24), strings.Repeat("a", 25), strings.Repeat("a", 64),
	} {
		got := tablePrefix(prefix, "longest")
		if !safe.MatchString(got) || strings.HasPrefix(got, "sqlite_") || seen[got] != "" {
			t.Errorf("%q gives %q, as does %q", prefix, got, seen[got])
		}
		seen[got] = prefix
	}
	// Stored tables have these names.
	for prefix, want := range map[string]string{"rd": "rd_block_", "Shop:EU": "shopeu_twu5k72b6sbpr_block_"} {
		if got := tablePrefix(prefix, "block"); got != want {
			t.Errorf("%q gives %q, want %q", prefix, got, want)
		}
	}
}

func TestTheQueryCacheIsBounded(t *testing.T) {
	r := rewriter{dialect: Postgres, prefix: "rd_"}
	for n := range 700 {
		r.rewrite(Marks(n))
	}
	if r.cachedBytes > maxCachedBytes+10000 || len(r.cache) == 700 {
		t.Errorf("%d queries, of %d bytes, are cached", len(r.cache), r.cachedBytes)
	}
}

func TestStoresOfOnePoolShareAQueue(t *testing.T) {
	pool := new(sql.DB)
	first, second := New(pool, "a", Schema{}, true), New(pool, "b", Schema{}, true)
	if first.writers != second.writers || first.writers == writersOf(new(sql.DB)) {
		t.Error("the queue does not go with the pool")
	}
}
