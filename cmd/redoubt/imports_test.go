package main

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func TestAStoreLinksNoneOfTheServersDependencies(t *testing.T) {
	servers := regexp.MustCompile(`prometheus|/huma/|cobra|minio|sqlite|mysql|pgx|influx`)
	stores := []string{"series", "blocklist", "graph"}
	for _, store := range stores {
		output, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "../../"+store).CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		for path := range strings.FieldsSeq(string(output)) {
			for _, other := range stores {
				if other != store && strings.HasSuffix(path, "/redoubt/"+other) {
					t.Errorf("%s imports %s", store, other)
				}
			}
			if servers.MatchString(path) {
				t.Errorf("%s links %s", store, path)
			}
		}
	}
}
