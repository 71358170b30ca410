package rules

import (
	"context"
	"errors"
	"fmt"
	"strings"
	texttemplate "text/template"
	"text/template/parse"
)

// A Go template cannot be interrupted, and Prometheus collects its text with no limit. So a
// template is rewritten to call the methods of bounds wherever it loops, nests or makes text.

const longestText, deepestNesting = 1 << 20, 100

var errTextTooLong = errors.New("its text is longer than 1 MiB")

// bounds is what one expansion has used.
type bounds struct {
	ctx            context.Context
	bytes, nesting int
}

func (b *bounds) funcs() texttemplate.FuncMap {
	return texttemplate.FuncMap{"_check": b.check, "_print": b.print, "_nest": b.nest}
}

// check passes on a value that is kept, and so may be doubled again and again.
func (b *bounds) check(value any) (any, error) {
	if text, _ := value.(string); len(text) > longestText {
		return nil, errTextTooLong
	}
	return value, b.ctx.Err()
}

// print passes on a value that is added to the text.
func (b *bounds) print(value any) (any, error) {
	b.bytes += len(fmt.Sprint(value))
	if b.bytes > longestText {
		return nil, errTextTooLong
	}
	return value, b.ctx.Err()
}

func (b *bounds) nest(levels int) (string, error) {
	b.nesting += levels
	if b.nesting > deepestNesting {
		return "", fmt.Errorf("its templates are nested over %d deep", deepestNesting)
	}
	return "", b.ctx.Err()
}

// bounded returns a template that gives the same text as source, if that stays within bounds.
func bounded(source string) (string, error) {
	root, trees := parse.New(""), map[string]*parse.Tree{}
	root.Mode = parse.SkipFuncCheck
	if _, err := root.Parse(source, "", "", trees); err != nil {
		return "", err
	}
	var out rewriter
	for name, tree := range trees {
		if tree != root {
			fmt.Fprintf(&out, "{{define %q}}", name)
			out.list(tree.Root)
			out.WriteString("{{end}}")
		}
	}
	out.list(root.Root)
	return out.String(), nil
}

type rewriter struct{ strings.Builder }

func (w *rewriter) list(list *parse.ListNode) {
	for _, node := range list.Nodes {
		switch n := node.(type) {
		case *parse.TextNode:
			fmt.Fprintf(w, "{{_print %q}}", n.Text)
		case *parse.ActionNode:
			if len(n.Pipe.Decl) == 0 {
				fmt.Fprintf(w, "{{%s | _print}}", n.Pipe)
			} else {
				fmt.Fprintf(w, "{{%s | _check}}", n.Pipe)
			}
		case *parse.IfNode:
			w.branch("if", &n.BranchNode)
		case *parse.WithNode:
			w.branch("with", &n.BranchNode)
		case *parse.RangeNode:
			w.branch("range", &n.BranchNode)
		case *parse.TemplateNode:
			fmt.Fprintf(w, "{{_nest 1}}{{template %q", n.Name)
			if n.Pipe != nil {
				fmt.Fprintf(w, " %s | _check", n.Pipe)
			}
			w.WriteString("}}{{_nest -1}}")
		default:
			w.WriteString(n.String())
		}
	}
}

// branch starts the body with a call, which stops even a loop that prints nothing.
func (w *rewriter) branch(keyword string, n *parse.BranchNode) {
	fmt.Fprintf(w, `{{%s %s | _check}}{{_print ""}}`, keyword, n.Pipe)
	w.list(n.List)
	if n.ElseList != nil {
		w.WriteString("{{else}}")
		w.list(n.ElseList)
	}
	w.WriteString("{{end}}")
}
