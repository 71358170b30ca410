// Package console is the web console: static files that call the HTTP API.
// docs/reference/console.md is its manual.
package console

import (
	"bytes"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
)

//go:embed assets
var assets embed.FS

// policy allows the page only its own files and its own server. Trusted Types with no
// policy make the browser refuse every way of turning a string into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// The system's own table may be wrong, and browsers run no module of another type.
var mediaTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml",
}

// Routes returns the handler of each file, by its pattern in an [http.ServeMux].
func Routes() map[string]http.Handler {
	routes := map[string]http.Handler{}
	// What is embedded cannot fail to be read.
	_ = fs.WalkDir(assets, "assets", func(name string, entry fs.DirEntry, _ error) error {
		if !entry.IsDir() {
			content, _ := assets.ReadFile(name)
			routes[pattern(strings.TrimPrefix(name, "assets/"))] = file(content, mediaTypes[path.Ext(name)])
		}
		return nil
	})
	return routes
}

func pattern(name string) string {
	if name == "index.html" {
		return "GET /{$}"
	}
	return "GET /console/" + name
}

func file(content []byte, mediaType string) http.HandlerFunc {
	tag := fmt.Sprintf(`"%x"`, xxhash.Sum64(content))
	return func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Type", mediaType)
		header.Set("Content-Security-Policy", policy)
		header.Set("Referrer-Policy", "no-referrer")
		// A browser asks each time, so that it never mixes two releases' files.
		header.Set("Cache-Control", "no-cache")
		header.Set("Etag", tag)
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	}
}
