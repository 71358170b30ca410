// Package graphapi is what the command line and the HTTP API have in common for
// follow graphs: requests as people spell them, the calls that answer them, and
// replies as JSON.
package graphapi

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/api"
)

// Service answers requests about the graphs of one DB.
type Service struct {
	db    *graph.DB
	redis redis.UniversalClient
	now   func() time.Time
}

// New returns a Service that adopts from client unless it is given another, and reads
// times such as now-1h by the given clock.
func New(db *graph.DB, client redis.UniversalClient, now func() time.Time) *Service {
	return &Service{db, client, now}
}

// ID is a user in a request. In JSON it is a string, or a whole number that stands for its
// digits. Replies have only strings, since many programs round a long number.
type ID string

// IDs returns the ids that came as plain text.
func IDs(texts []string) []ID { return api.Each(texts, func(id string) ID { return ID(id) }) }

func texts(ids []ID) []string { return api.Each(ids, func(id ID) string { return string(id) }) }

// plainInteger leaves out 1.0, 1e3 and -0. Each may be a rounded id, and has more than one reading.
var plainInteger = regexp.MustCompile(`^(0|-?[1-9][0-9]*)$`)

// UnmarshalJSON implements [json.Unmarshaler].
func (id *ID) UnmarshalJSON(data []byte) error {
	if plainInteger.Match(data) {
		*id = ID(data)
		return nil
	} else if json.Unmarshal(data, (*string)(id)) != nil {
		return fault.Invalidf(`%.80s is not an id; send a string, or a whole number in plain digits, as in "ada" or 42`, data)
	}
	// The decoder puts U+FFFD for half a surrogate pair, which would merge users.
	const replacement = "\ufffd"
	if strings.Count(string(*id), replacement) > bytes.Count(data, []byte(replacement))+bytes.Count(bytes.ToLower(data), []byte(`\ufffd`)) {
		return fault.Invalidf("the id %.80s has half a surrogate pair; send whole characters", data)
	}
	return nil
}
