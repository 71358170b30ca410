// Package graphapi is what the command line and the HTTP API have in common for
// follow graphs: requests as people spell them, the calls that answer them, and
// replies as JSON.
package graphapi

import (
	"bytes"
	"encoding/json"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/fault"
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

// ID is a user in a request. In JSON it is a string, since many programs round a long number.
type ID string

// UnmarshalJSON implements [json.Unmarshaler].
func (id *ID) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(id)) != nil {
		return fault.Invalidf(`%.80s is not an id; send a string, also for a number, as in "42"`, data)
	}
	// The decoder puts U+FFFD for half a surrogate pair, which would merge users.
	const replacement = "\ufffd"
	if strings.Count(string(*id), replacement) > bytes.Count(data, []byte(replacement))+bytes.Count(bytes.ToLower(data), []byte(`\ufffd`)) {
		return fault.Invalidf("the id %.80s has half a surrogate pair; send whole characters", data)
	}
	return nil
}
