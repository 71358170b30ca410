package redistest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/base/redisx"
)

// verdict is a test whose failure is only noted.
type verdict struct {
	*testing.T
	failure string
}

func (v *verdict) Fatalf(format string, args ...any) { v.failure = fmt.Sprintf(format, args...) }

func TestACallWithTooManyArgumentsFailsTheTest(t *testing.T) {
	for words, fails := range map[int]bool{maxArguments: false, maxArguments + 1: true} {
		v := new(verdict)
		t.Run(fmt.Sprint(words), func(t *testing.T) {
			v.T = t
			client := redisx.Client{Redis: Start(v).Client()}
			client.Redis.MGet(t.Context(), slices.Repeat([]string{"the test's own"}, 5000)...)
			if err := client.Run(t.Context(), &redisx.Call{Keys: slices.Repeat([]string{"key"}, words-1)}); err != nil {
				t.Fatal(err)
			}
		})
		if (v.failure != "") != fails || fails && !strings.Contains(v.failure, "4000 arguments") {
			t.Errorf("a command of %d words gave the failure %q", words, v.failure)
		}
	}
}
