package rules

import (
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"

	"github.com/prometheus/prometheus/promql/parser"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// maxGroups keeps the hash of all groups' heads small.
const maxGroups = 2000

// Files is a server's rule files. They are taken or refused together, since a group may
// move from one to another.
type Files struct {
	paths  []string
	promQL parser.Parser
	// builtIn are in force beside those of the files.
	builtIn []*Group
	// read is the files as they were last read, and seen as they were last looked at.
	read, seen []fs.FileInfo

	mu     sync.Mutex
	groups map[groupID]*Group
	err    error
}

// serverParser takes just the expressions that the server would evaluate.
type serverParser struct {
	parser.Parser
	parse func(string) (parser.Expr, error)
}

func (p serverParser) ParseExpr(text string) (parser.Expr, error) { return p.parse(text) }

// ReadFiles fails with the file and the line of the first fault. There may be no paths.
func ReadFiles(paths []string, parse func(string) (parser.Expr, error)) (f *Files, err error) {
	f = &Files{paths: paths, promQL: serverParser{parser.NewParser(parser.Options{}), parse}}
	f.read = f.stat()
	f.groups, err = f.parse()
	return f, err
}

// Include adds rules that are in no file, under a name that stands for one. It must come
// before the Manager runs.
func (f *Files) Include(name, text string) error {
	groups, err := parseFile([]byte(text), f.promQL)
	if err != nil {
		return err
	}
	for _, g := range groups {
		g.File = name
	}
	f.builtIn = append(f.builtIn, groups...)
	all, err := f.parse()
	if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.groups = all
	return nil
}

// stat has nil for a file that cannot be found.
func (f *Files) stat() []fs.FileInfo {
	infos := make([]fs.FileInfo, len(f.paths))
	for i, path := range f.paths {
		infos[i], _ = os.Stat(path)
	}
	return infos
}

func (f *Files) parse() (map[groupID]*Group, error) {
	all := map[groupID]*Group{}
	for _, g := range f.builtIn {
		all[g.id()] = g
	}
	for i, path := range f.paths {
		text, err := readFile(path)
		if err != nil {
			return nil, fault.Invalidf("%w", err)
		}
		groups, err := parseFile(text, f.promQL)
		if err != nil {
			return nil, fault.Invalidf("%s: %w", path, err)
		}
		for _, g := range groups {
			if other := all[g.id()]; other != nil {
				return nil, fault.Invalidf("%s: line %d: store %s has a group %q already, in %s at line %d; rename one",
					path, g.Line, g.Store, g.Name, other.File, other.Line)
			}
			if len(all) == maxGroups {
				return nil, fault.Invalidf("%s: line %d: the files have more than the limit of %d groups; merge some", path, g.Line, maxGroups)
			}
			if info := f.read[i]; info != nil {
				g.Modified = info.ModTime().UTC()
			}
			g.File, all[g.id()] = path, g
		}
	}
	return all, nil
}

// readFile stops just past the size at which a file is refused.
func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, largestFile+1))
}

// reload reports whether changed files have been taken. It waits until two calls find them
// alike, because the first half of a file that is being written may well be valid. Calls must not overlap.
func (f *Files) reload() bool {
	before := f.seen
	f.seen = f.stat()
	if slices.EqualFunc(f.seen, f.read, unchanged) || !slices.EqualFunc(f.seen, before, unchanged) {
		return false
	}
	f.read = f.seen
	groups, err := f.parse()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.err = err
	if err == nil {
		f.groups = groups
	}
	return err == nil
}

func unchanged(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.Mode() == b.Mode() && a.ModTime().Equal(b.ModTime())
}

// inForce returns the groups of the last good files, which must not be changed.
func (f *Files) inForce() map[groupID]*Group {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.groups
}

// failure says why the files as they are now are not in force.
func (f *Files) failure() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.err
}
