package tsapi

import (
	"strings"

	"github.com/redoubt/redoubt/internal/front/resp"
	"github.com/redoubt/redoubt/internal/series/keyspace"
)

// settingParsers are in the order in which the module finds faults. Each takes the arguments after its word.
var settingParsers = []struct {
	word  string
	field keyspace.Fields
	parse func(*keyspace.Settings, []string) error
}{
	{"LABELS", keyspace.SetLabels, parseLabelsSetting},
	{"RETENTION", keyspace.SetRetention, parseRetention},
	{"CHUNK_SIZE", keyspace.SetChunkSize, parseChunkSize},
	{"ENCODING", 0, parseEncoding},
	{"DUPLICATE_POLICY", keyspace.SetPolicy, parsePolicySetting},
	{"IGNORE", keyspace.SetIgnore, parseIgnore},
}

// parseSettings reads the options of TS.CREATE. Like the module, it passes over any other argument,
// and finds an option even among the labels. Some clients do send IGNORE after them.
func parseSettings(args []string) (*keyspace.Args, error) {
	parsed := &keyspace.Args{}
	// These words alone are an older spelling of ENCODING.
	parsed.Settings.Uncompressed = keyword(args, "UNCOMPRESSED") >= 0 && keyword(args, "COMPRESSED") < 0
	for _, option := range settingParsers {
		at := keyword(args, option.word)
		if at < 0 {
			continue
		}
		if err := option.parse(&parsed.Settings, args[at+1:]); err != nil {
			return nil, err
		}
		parsed.Fields |= option.field
	}
	return parsed, nil
}

// settingsIfAbsent is for a command whose options count, and can be wrong, only if it creates the key.
func settingsIfAbsent(args []string) *keyspace.Args {
	parsed, err := parseSettings(args)
	if err != nil {
		return &keyspace.Args{IfAbsent: err}
	}
	return parsed
}

// parseLabelsSetting takes all that is left as pairs, other options included.
func parseLabelsSetting(s *keyspace.Settings, rest []string) error {
	s.Labels = make([]keyspace.Label, 0, len(rest)/2)
	for ; len(rest) >= 2; rest = rest[2:] {
		if rest[0] == "" || rest[1] == "" || strings.ContainsAny(rest[1], "(),") {
			return refusal("ERR TSDB: Couldn't parse LABELS")
		}
		s.Labels = append(s.Labels, keyspace.Label{Name: rest[0], Value: rest[1]})
	}
	return nil
}

func parseRetention(s *keyspace.Settings, rest []string) error {
	retention, ok := resp.ParseInt(argument(rest, 0))
	if !ok {
		return refusal("ERR TSDB: Couldn't parse RETENTION")
	}
	if retention < 0 {
		return refusal("TSDB: Couldn't parse RETENTION")
	}
	s.Retention = retention
	return nil
}

func parseChunkSize(s *keyspace.Settings, rest []string) error {
	size, ok := resp.ParseInt(argument(rest, 0))
	if !ok {
		return refusal("ERR TSDB: Couldn't parse CHUNK_SIZE")
	}
	if size < 48 || size > 1<<20 || size%8 != 0 {
		return refusal("ERR TSDB: CHUNK_SIZE value must be a multiple of 8 in the range [48 .. 1048576]")
	}
	s.ChunkSize = size
	return nil
}

func parseEncoding(s *keyspace.Settings, rest []string) error {
	if len(rest) == 0 {
		return errArity
	}
	s.Uncompressed = isWord(rest[0], "UNCOMPRESSED")
	if !s.Uncompressed && !isWord(rest[0], "COMPRESSED") {
		return refusal("ERR TSDB: unknown ENCODING parameter")
	}
	return nil
}

func parsePolicySetting(s *keyspace.Settings, rest []string) (err error) {
	s.Policy, err = policyAt(rest)
	return err
}

// parseOnDuplicate returns the zero policy if the option is absent.
func parseOnDuplicate(args []string) (keyspace.Policy, error) {
	if at := keyword(args, "ON_DUPLICATE"); at >= 0 {
		return policyAt(args[at+1:])
	}
	return 0, nil
}

func policyAt(rest []string) (keyspace.Policy, error) {
	if len(rest) == 0 {
		return 0, refusal("ERR TSDB: Couldn't parse DUPLICATE_POLICY")
	}
	policy, known := keyspace.ParsePolicy(rest[0])
	if !known {
		return 0, refusal("ERR TSDB: Unknown DUPLICATE_POLICY")
	}
	return policy, nil
}

func parseIgnore(s *keyspace.Settings, rest []string) error {
	time, isTime := resp.ParseInt(argument(rest, 0))
	value, isValue := resp.ParseDouble(argument(rest, 1))
	if !isTime || !isValue {
		return refusal("ERR TSDB: Couldn't parse IGNORE")
	}
	if time < 0 || value < 0 {
		return refusal("ERR TSDB: IGNORE arguments cannot be negative")
	}
	s.Ignore = keyspace.Ignore{Time: time, Value: value}
	return nil
}
