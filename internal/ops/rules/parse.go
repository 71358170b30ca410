package rules

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/rulefmt"
	"github.com/prometheus/prometheus/promql/parser"
	"go.yaml.in/yaml/v3"

	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/series"
)

const defaultInterval, shortestInterval = time.Minute, 100 * time.Millisecond

// parseFile returns a file's groups, or its first fault with the line. Prometheus's parser
// decides what is valid, but gives no line for many faults, so those are found in an outline.
func parseFile(text []byte, promQL parser.Parser) ([]*Group, error) {
	if err := checkSize(text); err != nil {
		return nil, err
	}
	store, err := storeOf(text)
	if err != nil {
		return nil, err
	}
	outlines, err := readOutlines(text, promQL)
	if err != nil {
		return nil, err
	}
	file, errs := rulefmt.Parse(text, false, model.UTF8Validation, promQL, slog.New(slog.DiscardHandler))
	if len(errs) > 0 {
		return nil, plainYAMLError(errs[0])
	}
	groups := make([]*Group, len(file.Groups))
	for i, written := range file.Groups {
		if groups[i], err = define(store, written, outlines[i], promQL); err != nil {
			return nil, err
		}
	}
	return groups, nil
}

const largestFile = 8 << 20

// checkSize counts an alias as what it stands for, since a small file can stand for millions of rules.
func checkSize(text []byte) error {
	if len(text) > largestFile {
		return errors.New("the file is larger than 8 MiB; split it")
	}
	var root yaml.Node
	if err := yaml.Unmarshal(text, &root); err != nil {
		return plainYAMLError(err)
	}
	size, alias := 0, &root
	for todo := []*yaml.Node{&root}; len(todo) > 0; {
		node := todo[len(todo)-1]
		todo = append(todo[:len(todo)-1], node.Content...)
		if node.Alias != nil {
			todo, alias = append(todo, node.Alias), node
		}
		size += len(node.Value) + len(node.Content)
		if size > largestFile {
			return fmt.Errorf("line %d: with its aliases written out, the file is larger than 8 MiB; split it", alias.Line)
		}
	}
	return nil
}

// A comment names the store, since Prometheus refuses a field that it does not know.
// One that is nearly right must not leave the rules to run on the default store.
var (
	storeComment = regexp.MustCompile(`^\s*#\s*redoubt-store:\s*(\S+)\s*$`)
	nearlyThat   = regexp.MustCompile(`(?i)#\s*redoubt[-_: ]*store\s*[:=]|^#\s*(redoubt[-_: ]*)?store[:= ]+\S+\s*$`)
)

func storeOf(text []byte) (string, error) {
	var store string
	for i, line := range strings.Split(strings.TrimPrefix(string(text), "\ufeff"), "\n") {
		if !nearlyThat.MatchString(line) {
			continue
		}
		match := storeComment.FindStringSubmatch(line)
		if match == nil {
			return "", fmt.Errorf(`line %d: to name the store, write "# redoubt-store: NAME" on a line of its own`, i+1)
		}
		if store != "" {
			return "", fmt.Errorf("line %d: the file has named its store already; give each store a file of its own", i+1)
		}
		store = match[1]
		if err := peer.CheckName("store", store); err != nil {
			return "", fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	return cmp.Or(store, series.DefaultStore), nil
}

// define turns a valid group into ours.
func define(store string, written rulefmt.RuleGroup, where outline, promQL parser.Parser) (*Group, error) {
	g := &Group{Store: store, Name: written.Name, Interval: cmp.Or(time.Duration(written.Interval), defaultInterval), Limit: written.Limit}
	if g.Interval < shortestInterval {
		return nil, fmt.Errorf("line %d: give an interval of %v or more", lineOf(where.group, "interval"), shortestInterval)
	}
	if written.QueryOffset != nil {
		g.QueryOffset = time.Duration(*written.QueryOffset)
	}
	repeats := map[string]int{}
	for i, r := range written.Rules {
		expr, err := promQL.ParseExpr(r.Expr)
		if err == nil && expr.Type() != parser.ValueTypeVector && expr.Type() != parser.ValueTypeScalar {
			err = fmt.Errorf("the expression gives a %s, and a rule needs an instant vector or a scalar", parser.DocumentedType(expr.Type()))
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", lineOf(where.rules[i], "expr"), err)
		}
		merged := map[string]string{}
		maps.Copy(merged, written.Labels)
		maps.Copy(merged, r.Labels)
		rule := Rule{
			Name: cmp.Or(r.Alert, r.Record), Alerting: r.Alert != "", Query: expr.String(),
			For: time.Duration(r.For), KeepFiringFor: time.Duration(r.KeepFiringFor),
			Labels: labels.FromMap(merged), Annotations: labels.FromMap(r.Annotations),
		}
		name := fmt.Sprintf("%q %q %s", r.Alert, r.Record, rule.Labels)
		repeats[name]++
		rule.Key = digest(name + strconv.Itoa(repeats[name]))
		g.Rules = append(g.Rules, rule)
	}
	definition, err := json.Marshal(g)
	g.Version, g.Line = digest(string(definition)), where.group.Line
	return g, err
}

// outline is where a group and its rules are in the file.
type outline struct {
	group *yaml.Node
	rules []*yaml.Node
}

// readOutlines also checks all that rulefmt.Parse would refuse without naming a line.
func readOutlines(text []byte, promQL parser.Parser) ([]outline, error) {
	var file struct{ Groups []yaml.Node }
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	err := decoder.Decode(&file)
	if errors.Is(err, io.EOF) {
		return nil, errors.New(`line 1: the file is empty; if it is meant to have no rules, write "groups: []"`)
	} else if err != nil {
		return nil, plainYAMLError(err)
	}
	for {
		var next yaml.Node
		if err := decoder.Decode(&next); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, plainYAMLError(err)
		}
		if next.Content[0].Tag != "!!null" {
			return nil, fmt.Errorf("line %d: a second YAML document starts here; put all groups in one list, or in files of their own", next.Line)
		}
	}
	outlines, lines := make([]outline, len(file.Groups)), map[string]int{}
	for i := range file.Groups {
		node := &file.Groups[i]
		var group struct {
			Name     string
			Interval model.Duration
			Offset   model.Duration `yaml:"query_offset"`
			Labels   map[string]string
			Rules    []yaml.Node
		}
		if err := decode(node, &group); err != nil {
			return nil, err
		}
		if group.Name == "" {
			return nil, fmt.Errorf("line %d: the group has no name", node.Line)
		}
		if first, taken := lines[group.Name]; taken {
			return nil, fmt.Errorf("line %d: group %q is also at line %d; rename one", node.Line, group.Name, first)
		}
		lines[group.Name], outlines[i].group = node.Line, node
		// A group's labels are valid if a rule could have them.
		labelled := rulefmt.Rule{Record: "r", Expr: "1", Labels: group.Labels}
		if faults := labelled.Validate(rulefmt.RuleNode{}, model.UTF8Validation, promQL); len(faults) > 0 {
			return nil, fmt.Errorf("line %d: %w", lineOf(node, "labels"), faults[0].Unwrap())
		}
		for j := range group.Rules {
			if err := checkRule(&group.Rules[j], promQL); err != nil {
				return nil, err
			}
			outlines[i].rules = append(outlines[i].rules, &group.Rules[j])
		}
	}
	return outlines, nil
}

var templateFault = regexp.MustCompile(`^(label|annotation) "(.*?)": `)

func checkRule(node *yaml.Node, promQL parser.Parser) error {
	var rule rulefmt.Rule
	if err := decode(node, &rule); err != nil {
		return err
	}
	faults := rule.Validate(rulefmt.RuleNode{}, model.UTF8Validation, promQL)
	if len(faults) == 0 {
		return nil
	}
	cause, line := faults[0].Unwrap(), node.Line
	if match := templateFault.FindStringSubmatch(cause.Error()); match != nil {
		line = lineOf(node, match[1]+"s", match[2])
	} else if strings.HasPrefix(cause.Error(), "could not parse expression") {
		line = lineOf(node, "expr")
	}
	return fmt.Errorf("line %d: %w", line, cause)
}

// decode names the line of the field at fault, which the error of a duration lacks.
func decode[T any](node *yaml.Node, into *T) error {
	err := node.Decode(into)
	if err == nil || errors.As(err, new(*yaml.TypeError)) {
		return plainYAMLError(err)
	}
	for i := 0; i+1 < len(node.Content); i += 2 {
		field := yaml.Node{Kind: yaml.MappingNode, Content: node.Content[i : i+2]}
		if err := field.Decode(new(T)); err != nil {
			return fmt.Errorf("line %d: %s: %w", node.Content[i].Line, node.Content[i].Value, err)
		}
	}
	return fmt.Errorf("line %d: %w", node.Line, err)
}

// lineOf follows a path of keys as far as it leads.
func lineOf(node *yaml.Node, path ...string) int {
	line := node.Line
	for _, key := range path {
		for i := 0; i+1 < len(node.Content); i += 2 {
			if node.Content[i].Value == key {
				line, node = node.Content[i].Line, node.Content[i+1]
				break
			}
		}
	}
	return line
}

var goType = regexp.MustCompile(` (in type|into) .*`)

// plainYAMLError starts with the line, and leaves out the names of Go's types.
func plainYAMLError(err error) error {
	if err == nil {
		return nil
	}
	if mismatch, ok := errors.AsType[*yaml.TypeError](err); ok {
		text := goType.ReplaceAllString(mismatch.Errors[0], "")
		return errors.New(strings.NewReplacer(" not found", " is unknown", "cannot unmarshal !!", "unexpected ").Replace(text))
	}
	return errors.New(strings.TrimPrefix(err.Error(), "yaml: "))
}
