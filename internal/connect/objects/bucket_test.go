package objects

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/testkit/objectstest"
)

// mockBucket opens a bucket whose server is handler.
func mockBucket(t *testing.T, login string, handler http.HandlerFunc) Store {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return open(t, "s3://"+login+"bucket?region=here&endpoint="+server.URL)
}

func TestBucketOutlivesAnOutage(t *testing.T) {
	t.Parallel()
	server := objectstest.StartS3(t)
	store := open(t, server.URL())
	put(t, store, "a/b", "kept")
	server.Stop()
	wantAllFail(t, store, fault.ErrTryAgain, "check that the server is running")
	server.Start()
	wantContent(t, store, "a/b", "kept")
}

func TestBucketMisaddressed(t *testing.T) {
	t.Parallel()
	location := objectstest.StartS3(t).URL()
	wantAllFail(t, open(t, strings.Replace(location, "@", "@no-", 1)), fault.ErrInvalid, "no such bucket")
	wantAllFail(t, open(t, strings.Replace(location, "http:", "https:", 1)), fault.ErrInvalid, "http://")
}

func TestBucketReplyKinds(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		status int
		code   string
		kind   error
		advice string
	}{
		{503, "SlowDown", fault.ErrTryAgain, "SlowDown"},
		{507, "XMinioStorageFull", fault.ErrTryAgain, "free space"},
		{400, "BadDigest", fault.ErrTryAgain, "send it again"},
		{403, "SignatureDoesNotMatch", fault.ErrInvalid, "give a login"},
		{403, "RequestTimeTooSkewed", fault.ErrInvalid, "clock"},
		{400, "AuthorizationHeaderMalformed", fault.ErrInvalid, "region="},
		{404, "", fault.ErrInvalid, "an S3 API"},
	} {
		t.Run(fmt.Sprint(c.status, c.code), func(t *testing.T) {
			t.Parallel()
			wantAllFail(t, mockBucket(t, "key:test-secret@", func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(c.status)
				if c.code != "" {
					fmt.Fprintf(w, "<Error><Code>%s</Code><Message>test-secret</Message></Error>", c.code)
				}
			}), c.kind, c.advice)
		})
	}
}

func TestBucketDistrustsABadRead(t *testing.T) {
	t.Parallel()
	store := mockBucket(t, "key:test-secret@", func(w http.ResponseWriter, r *http.Request) {
		if got := r.Header.Get("Range"); got != "bytes=2-5" {
			t.Errorf("asked for %q; want bytes=2-5", got)
		}
		w.Header().Set("Last-Modified", "Mon, 02 Jan 2006 15:04:05 GMT")
		if strings.HasSuffix(r.URL.Path, "cut") {
			w.Header().Set("Content-Range", "bytes 2-5/10")
			w.Header().Set("Content-Length", "4")
			w.WriteHeader(http.StatusPartialContent)
			fmt.Fprint(w, "23")
			return
		}
		fmt.Fprint(w, "0123456789")
	})
	wantKind(t, readErr(t, store, "cut", 2, 4), fault.ErrTryAgain)
	wantKind(t, readErr(t, store, "whole", 2, 4), fault.ErrInvalid)
}

func TestBucketUploadCarriesChecksums(t *testing.T) {
	t.Parallel()
	put(t, mockBucket(t, "key:test-secret@", func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if string(body) != "abc" || r.Header.Get("Content-Md5") != "kAFQmDzST7DWlj99KOF/cg==" ||
			!strings.HasPrefix(r.Header.Get("X-Amz-Content-Sha256"), "ba7816bf8f01cfea") {
			t.Errorf("sent %q with %v", body, r.Header)
		}
	}), "a", "abc")
}

func TestBucketLoginPrecedence(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "MINIO_") {
			t.Setenv(name, "")
		}
	}
	wantKey := func(login, key string) {
		put(t, mockBucket(t, login, func(_ http.ResponseWriter, r *http.Request) {
			if !strings.Contains(r.Header.Get("Authorization"), "Credential="+key+"/") {
				t.Errorf("the request is not signed as %s", key)
			}
		}), "a", "x")
	}
	file := filepath.Join(t.TempDir(), "credentials")
	must(t, os.WriteFile(file, []byte("[default]\naws_access_key_id=file\naws_secret_access_key=s\n"), fileMode))
	t.Setenv("AWS_CONFIG_FILE", file+".none")
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", file)
	wantKey("", "file")
	t.Setenv("MINIO_ROOT_USER", "minio")
	t.Setenv("MINIO_ROOT_PASSWORD", "s")
	wantKey("", "minio")
	t.Setenv("AWS_ACCESS_KEY_ID", "aws")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "s")
	wantKey("", "aws")
	wantKey("url:s@", "url")
}
