package cli

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// addFlags gives each field of a request its flag, as package api describes, but for those
// that except names. A field's flag tag names a flag that differs from its parameter, or is
// "-" for a field that is an argument.
func addFlags[Request any](flags *pflag.FlagSet, request *Request, except ...string) {
	fields := reflect.ValueOf(request).Elem()
	for _, field := range reflect.VisibleFields(fields.Type()) {
		name, _, _ := strings.Cut(cmp.Or(field.Tag.Get("flag"), field.Tag.Get("query"), field.Tag.Get("json")), ",")
		name = strings.ReplaceAll(name, "_", "-")
		if name == "" || name == "-" || slices.Contains(except, name) {
			continue
		}
		doc := field.Tag.Get("doc")
		bindFlag(flags, fields.FieldByIndex(field.Index).Addr(), name, strings.ToLower(doc[:1])+doc[1:])
		if argument := field.Tag.Get("value"); argument != "" {
			flag := flags.Lookup(name)
			flag.Value, flag.DefValue = namedValue{flag.Value, argument}, ""
		}
	}
}

// bindFlag adds a flag that sets what field points to.
func bindFlag(flags *pflag.FlagSet, field reflect.Value, name, usage string) {
	if field.Elem().Kind() == reflect.String {
		field = field.Convert(reflect.TypeFor[*string]())
	}
	switch target := field.Interface().(type) {
	case *string:
		flags.StringVar(target, name, "", usage)
	case *[]string:
		flags.StringArrayVar(target, name, nil, usage)
	case *int:
		flags.IntVar(target, name, 0, usage)
	case *float64:
		flags.Float64Var(target, name, 0, usage)
	case *bool:
		flags.BoolVar(target, name, false, usage)
	case **bool:
		flags.BoolFunc(name, usage, func(text string) error {
			on, err := strconv.ParseBool(text)
			*target = &on
			return err
		})
	default:
		panic(fmt.Sprintf("--%s is a %T, which no flag can set", name, target))
	}
}

// namedValue says what a flag's help calls its argument.
type namedValue struct {
	pflag.Value
	name string
}

func (v namedValue) Type() string { return v.name }

// String is empty, since help would otherwise show an empty list as a default.
func (v namedValue) String() string { return "" }

// addExportFlags is addFlags for a request whose --format follows --json.
func addExportFlags[Request any](cmd *cobra.Command, request *Request) {
	addFlags(cmd.Flags(), request)
	cmd.Flags().Lookup("format").Usage += "; with --json, the default is jsonl"
}

// exportFormat returns what the value of such a --format means.
func (a *app) exportFormat(flag string) string {
	if flag == "" && a.settings.json {
		return "jsonl"
	}
	return flag
}
