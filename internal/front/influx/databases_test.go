package influx

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/front/ingest"
	"github.com/redoubt/redoubt/internal/front/ingest/ingesttest"
	"github.com/redoubt/redoubt/series"
)

const atZero = " 1970-01-01T00:00:00Z "

func TestDatabasesStayApart(t *testing.T) {
	s := start(t, ingest.Limits{})
	// None of these stores a point under a name, so none is the first.
	s.Post("/write?db=empty", nil).Want(http.StatusNoContent)
	s.Post("/write?db=junk", []byte("junk")).Want(http.StatusBadRequest)
	s.Post("/write?db=%ff", []byte("m value=0 0")).Want(http.StatusBadRequest, "cannot name a database")
	s.Post("/write", []byte("nameless value=0 0")).Want(http.StatusNoContent)

	for i, path := range []string{
		"/write?db=east", "/api/v2/write?bucket=east/autogen", "/api/v3/write_lp?db=west", "/write?db=default",
		"/write?db=east&rp=weekly", "/api/v2/write?bucket=east/weekly", "/stores/default/write?db=north",
	} {
		s.Post(path, fmt.Appendf(nil, "m value=%d 0", i)).Want(http.StatusNoContent)
	}
	s.Post("/write?db=west", []byte("tags,db=a,influx_db=b,exported_influx_db=c value=1 0")).Want(http.StatusNoContent)
	full := "full"
	for i := range 64 {
		full += fmt.Sprintf(",t%d=x", i)
	}
	s.Post("/write?db=west", []byte(full+" value=1 0\nnext value=1 0")).Want(http.StatusBadRequest, "stored=1 dropped=1, in lines 1 ", "65 labels")
	s.WantPoints("default", "m"+atZero+"1", `m{influx_db="default"}`+atZero+"3", `m{influx_db="east/weekly"}`+atZero+"5",
		`m{influx_db="north"}`+atZero+"6", `m{influx_db="west"}`+atZero+"2", "nameless"+atZero+"0", `next{influx_db="west"}`+atZero+"1",
		`tags{db="a",exported_exported_influx_db="c",exported_influx_db="b",influx_db="west"}`+atZero+"1")

	s.Create("west", series.Settings{})
	s.Post("/write?db=west", []byte("m value=7 0")).Want(http.StatusNoContent)
	s.WantPoints("west", "m"+atZero+"7")

	s.Check(s.DB.Drop(t.Context(), "default"))
	s.Post("/write?db=north", []byte("m value=8 0")).Want(http.StatusNoContent)
	s.WantPoints("default", "m"+atZero+"8")
}

func TestDumpAsABody(t *testing.T) {
	s := start(t, ingest.Limits{})
	const dump = "# DDL\nCREATE DATABASE east WITH NAME autogen\n# DML\n# CONTEXT-DATABASE:east\n# CONTEXT-RETENTION-POLICY:autogen\nm value=1 0\n" +
		"# CONTEXT-DATABASE:west\nm value=2 0\n# CONTEXT-RETENTION-POLICY:weekly\nm value=3 0\n"
	want := []string{"m" + atZero + "1", `m{influx_db="west"}` + atZero + "2", `m{influx_db="west/weekly"}` + atZero + "3"}
	s.Post("/write?db=west", []byte(dump)).Want(http.StatusBadRequest, "would merge")
	s.Post("/write", []byte(dump)).Want(http.StatusNoContent)
	s.WantPoints("default", want...)

	s.Create("plant", series.Settings{})
	s.Post("/write?db=plant", []byte("m value=0 0")).Want(http.StatusNoContent)
	s.Post("/write?db=plant", []byte(dump)).Want(http.StatusNoContent)
	s.WantPoints("plant", want...)
}

func TestNoReplyShowsAStoreOutOfReach(t *testing.T) {
	s := start(t, ingest.Limits{})
	s.Create("secret", series.Settings{Duplicates: series.KeepSum})
	s.Create("iot", series.Settings{})
	write := func(path, pattern string) ingesttest.Reply {
		return s.Post(path, []byte("m value=1 0"), ingesttest.ReachHeader, pattern)
	}
	for route, shape := range map[string]string{"/write?db=": `{"error":`, "/api/v2/write?bucket=": `"code":"forbidden"`, "/api/v3/write_lp?db=": `{"error":`} {
		write(route+"iot", "series/iot").Want(http.StatusNoContent)
		absent := write(route+"absent", "series/iot").Want(http.StatusForbidden, shape)
		for _, name := range []string{"secret", "default", ""} {
			write(route+name, "series/iot").Want(http.StatusForbidden, absent.Body)
		}
		for _, path := range []string{route + "later", "/stores/later" + route} {
			if reply := write(path, "series/later").Want(http.StatusServiceUnavailable, "no store later"); strings.Contains(reply.Body, "secret") {
				t.Errorf("%s named another store: %s", path, reply.Body)
			}
		}
	}
	s.WantPoints("default")

	write("/write?db=absent", "series/default").Want(http.StatusNoContent)
	write("/write?db=secret", "series/default").Want(http.StatusNoContent)
	s.WantPoints("default", "m"+atZero+"1", `m{influx_db="secret"}`+atZero+"1")
	s.WantPoints("secret")
	s.Send(http.MethodGet, "/query?q=SHOW+DATABASES", nil, ingesttest.ReachHeader, "series/iot").Want(http.StatusOK, `"values":[["iot"]]`)
}
