package sqlx

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// Marks returns n placeholders, as in "?, ?, ?".
func Marks(n int) string { return strings.TrimSuffix(strings.Repeat("?, ", n), ", ") }

// maxCachedBytes bounds the cache, since IN lists come in every length.
const maxCachedBytes = 1 << 20

// A string literal is a token so that what it holds is left alone.
var queryToken = regexp.MustCompile(`'[^']*'|\?|\{\w+\}`)

// rewriter turns queries into a dialect's own.
type rewriter struct {
	dialect Dialect
	prefix  string

	mu          sync.RWMutex
	cache       map[string]string
	cachedBytes int
}

func (r *rewriter) rewrite(query string) string {
	r.mu.RLock()
	rewritten, ok := r.cache[query]
	r.mu.RUnlock()
	if ok {
		return rewritten
	}

	argument := 0
	rewritten = queryToken.ReplaceAllStringFunc(query, func(token string) string {
		switch {
		case token[0] == '{':
			return r.prefix + token[1:len(token)-1]
		case token == "?" && r.dialect == Postgres:
			argument++
			return "$" + strconv.Itoa(argument)
		default:
			return token
		}
	})

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cache == nil || r.cachedBytes > maxCachedBytes {
		r.cache, r.cachedBytes = map[string]string{}, 0
	}
	r.cache[query] = rewritten
	r.cachedBytes += len(query) + len(rewritten)
	return rewritten
}
