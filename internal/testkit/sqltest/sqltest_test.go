package sqltest_test

import (
	"os"
	"testing"

	"github.com/redoubt/redoubt/internal/testkit/sqltest"
)

func TestMain(m *testing.M) { os.Exit(sqltest.Main(m)) }

func TestEachDatabaseIsNew(t *testing.T) {
	for _, dialect := range sqltest.Dialects {
		// One after the other, so that the server outlasts the test that starts it.
		for range 2 {
			t.Run(string(dialect), func(t *testing.T) {
				if _, err := sqltest.New(t, dialect).Open().Exec("CREATE TABLE once (n BIGINT)"); err != nil {
					t.Fatal(err)
				}
			})
		}
	}
}
