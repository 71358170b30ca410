package rules

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

// A change of state in the header of an if or a switch is easy to miss. A header may
// declare variables of its own, and may check the error of a call.
func TestAConditionOnlyAsks(t *testing.T) {
	files := token.NewFileSet()
	err := filepath.WalkDir(checkout, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && path != checkout && entry.IsDir() && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if err != nil || filepath.Ext(path) != ".go" {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if changesState(node) {
				t.Errorf("%s: put the statement on a line of its own", files.Position(node.Pos()))
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func changesState(node ast.Node) bool {
	switch s := node.(type) {
	case *ast.IfStmt:
		return s.Init != nil && !declares(s.Init) && !checksError(s)
	case *ast.SwitchStmt:
		return s.Init != nil && !declares(s.Init)
	}
	return false
}

func declares(s ast.Stmt) bool {
	assignment, ok := s.(*ast.AssignStmt)
	return ok && assignment.Tok == token.DEFINE
}

// checksError reports whether s is of the form "if x, err = f(); err != nil".
func checksError(s *ast.IfStmt) bool {
	assignment, ok := s.Init.(*ast.AssignStmt)
	return ok && len(assignment.Rhs) == 1 && types.ExprString(assignment.Lhs[len(assignment.Lhs)-1]) == "err" &&
		types.ExprString(s.Cond) == "err != nil"
}
