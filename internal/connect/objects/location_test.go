package objects

import (
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/redoubt/redoubt/internal/base/fault"
)

func TestParseBucket(t *testing.T) {
	for rest, want := range map[string]bucketAddress{
		"cold/": {name: "cold", host: "s3.amazonaws.com", secure: true},
		"k:a/b+c@d?%25@cold/x/y%40z/?endpoint=http://host:9000/&region=r&path_style=true": {
			name: "cold", prefix: "x/y@z/", key: "k", secret: "a/b+c@d?%", host: "host:9000", region: "r", lookup: minio.BucketLookupPath,
		},
	} {
		got, err := parseBucket(rest)
		if err != nil || *got != want {
			t.Errorf("%s: got %+v, %v; want %+v", rest, got, err, want)
		}
	}
}

func TestOpenRefusesBadLocations(t *testing.T) {
	for _, location := range []string{
		"", "file://relative/path", "file://", "https://k:test-secret@host/cold",
		"s3://", "s3://k:test-secret", "s3://test-secret@cold", "s3://k:test-secret%@cold", "s3:/k:test-secret@cold",
		"s3://cold/../a", "s3://cold?secret_key=test-secret", "s3://cold?password=a@test-secret",
		"s3://cold?credentials=test-secret", "s3://cold?path_style=maybe", "s3://cold?region=a&region=b",
		"s3://cold?endpoint=host:9000", "s3://cold?endpoint=http://host/path",
		"s3://cold?endpoint=http://k:test-secret@host", "s3://cold?endpoint=http://k:test-secret%40host",
	} {
		_, err := Open(location)
		wantKind(t, err, fault.ErrInvalid)
	}
}

func TestRedact(t *testing.T) {
	for location, want := range map[string]string{
		"/srv/a:b@c":                          "/srv/a:b@c",
		"file:///srv/a@b":                     "file:///srv/a@b",
		"s3://cold/a?endpoint=http://host:90": "s3://cold/a?endpoint=http://host:90",
		"s3://k:a/b@c?d@cold?region=r":        "s3://k:xxxxx@cold?region=r",
		"s3://cold?token=t":                   "s3://cold?token=xxxxx",
	} {
		if got := Redact(location); got != want {
			t.Errorf("Redact(%q) = %q; want %q", location, got, want)
		}
	}
}

func TestBelow(t *testing.T) {
	for location, want := range map[string]string{
		"data/objects/":                       "data/objects/backups",
		"file:///var/a@b":                     "file:///var/a@b/backups",
		"s3://cold":                           "s3://cold/backups",
		"s3://k:a/b?c@cold/x/?region=r":       "s3://k:a/b?c@cold/x/backups?region=r",
		"s3://cold?endpoint=http://host:9000": "s3://cold/backups?endpoint=http://host:9000",
	} {
		if got := Below(location, "backups"); got != want {
			t.Errorf("%s: got %s, want %s", location, got, want)
		}
	}
}
