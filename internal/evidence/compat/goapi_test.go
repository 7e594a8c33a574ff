package compat

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/semelhq/semel/internal/dev/must"
)

const module = "github.com/semelhq/semel"

func TestTheGoAPIOnlyGrows(t *testing.T) {
	t.Parallel()
	public := slices.DeleteFunc(goList(t, "-e", "-find", "-f", `{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}`, module+"/..."),
		func(path string) bool {
			return strings.Contains(path, "/internal/") || strings.Contains(path, "/examples/")
		})
	exports := map[string]string{}
	for _, line := range goList(t, append([]string{"-export", "-f", "{{.ImportPath}} {{.Export}}"}, public...)...) {
		path, file, _ := strings.Cut(line, " ")
		exports[path] = file
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	exported := map[string]types.Object{}
	for _, path := range public {
		pkg, err := compiled.Import(path)
		must.NoError(t, err)
		maps.Copy(exported, exportsOf(pkg))
	}
	// The baseline counts as a page, so a name stays promised when the docs stop showing it.
	hold(t, "go.txt", promisedAPI(exported, userDocs(t)+read(t, "testdata", "go.txt")))
}

// userDocs returns the text of the README, the docs, the examples and the Go example tests.
func userDocs(t *testing.T) string {
	t.Helper()
	var text strings.Builder
	for _, pattern := range []string{"README.md", "docs/*.md", "examples/*.md", "examples/*/*.go", "*example_test.go", "*/*example_test.go"} {
		paths, err := filepath.Glob("../../../" + pattern)
		if err != nil || len(paths) == 0 {
			t.Fatalf("no file matches %s (%v); correct the pattern", pattern, err)
		}
		for _, path := range paths {
			text.WriteString(read(t, path) + "\n")
		}
	}
	return text.String()
}

// unpromisedField leads to the interfaces of drivers, which no page shows how to write.
const unpromisedField = "tool.Tool.Driver"

var qualifiedName = regexp.MustCompile(`\b[a-z]+\.[A-Z]\w*`)

// promisedAPI describes each exported name that the text has as package.Name, and what its
// users need: the types in its fields, methods and signature, and the constants of those types.
func promisedAPI(exported map[string]types.Object, text string) (promised surface) {
	unvisited := maps.Clone(exported)
	names := qualifiedName.FindAllString(text, -1)
	for i := 0; i < len(names); i++ {
		object := unvisited[names[i]]
		if object == nil {
			continue
		}
		delete(unvisited, names[i])
		var lines surface
		lines.addObject(names[i], object)
		lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, unpromisedField+" ") })
		promised = append(promised, lines...)
		names = append(names, qualifiedName.FindAllString(strings.Join(lines, "\n"), -1)...)
		for name, other := range unvisited {
			if constant, ok := other.(*types.Const); ok && spell(constant.Type()) == names[i] {
				names = append(names, name)
			}
		}
	}
	return promised
}

func goList(t *testing.T, args ...string) []string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	must.NoError(t, err)
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == '\n' })
}

func exportsOf(pkg *types.Package) map[string]types.Object {
	exported := map[string]types.Object{}
	for _, short := range pkg.Scope().Names() {
		if object := pkg.Scope().Lookup(short); object.Exported() {
			exported[qualify(pkg)+"."+short] = object
		}
	}
	return exported
}

func (s *surface) addObject(name string, object types.Object) {
	switch object := object.(type) {
	case *types.Const:
		s.add("%s const %s = %s", name, spell(object.Type()), object.Val().ExactString())
	case *types.Var:
		s.add("%s var %s", name, spell(object.Type()))
	case *types.Func:
		s.add("%s %s", name, spell(object.Type()))
	default:
		s.addType(name, object.Type())
	}
}

func (s *surface) addType(name string, t types.Type) {
	if _, alias := t.(*types.Alias); alias {
		s.add("%s = %s", name, spell(types.Unalias(t)))
	}
	if named, ok := t.(*types.Named); ok && named.TypeParams().Len() > 0 {
		s.add("%s generic %s", name, spellParameters(named.TypeParams()))
	}
	switch under := t.Underlying().(type) {
	case *types.Struct:
		s.add("%s struct", name)
		s.addFields(name, under)
	case *types.Interface:
		s.add("%s interface", name)
		for method := range under.Methods() {
			s.add("%s interface%s%s", name, needs, method.Name()) // users' own types must have it
		}
	default:
		s.add("%s type %s", name, spell(under))
	}
	if types.Comparable(t) {
		s.add("%s comparable", name)
	}
	onValue := types.NewMethodSet(t)
	for _, set := range []*types.MethodSet{onValue, types.NewMethodSet(types.NewPointer(t))} {
		for method := range set.Methods() {
			if m := method.Obj(); m.Exported() && set == onValue {
				s.add("%s.%s method %s", name, m.Name(), spell(m.Type()))
			} else if m.Exported() && onValue.Lookup(nil, m.Name()) == nil {
				s.add("%s.%s pointer method %s", name, m.Name(), spell(m.Type()))
			}
		}
	}
}

func (s *surface) addFields(name string, fields *types.Struct) {
	for i := range fields.NumFields() {
		field := fields.Field(i)
		if field.Exported() {
			s.add("%s", strings.TrimSpace(name+"."+field.Name()+" field "+spell(field.Type())+" "+fields.Tag(i)))
		}
		if promoted, ok := field.Type().Underlying().(*types.Struct); ok && field.Embedded() {
			s.addFields(name, promoted)
		}
	}
}

func qualify(pkg *types.Package) string {
	if pkg.Path() == module {
		return "semel"
	}
	return strings.TrimPrefix(pkg.Path(), module+"/")
}

// spell leaves out the names of parameters, which no caller depends on.
func spell(t types.Type) string {
	switch t := t.(type) {
	case *types.Signature:
		return "func" + spellParameters(t.TypeParams()) + spellTuple(t.Params(), t.Variadic()) + strings.TrimSuffix(" "+spellTuple(t.Results(), false), " ()")
	case *types.Slice:
		return "[]" + spell(t.Elem())
	case *types.Array:
		return "[" + strconv.FormatInt(t.Len(), 10) + "]" + spell(t.Elem())
	}
	return types.TypeString(t, qualify)
}

func spellTuple(tuple *types.Tuple, variadic bool) string {
	var parts []string
	for v := range tuple.Variables() {
		parts = append(parts, spell(v.Type()))
	}
	if last := len(parts) - 1; variadic {
		parts[last] = "..." + strings.TrimPrefix(parts[last], "[]")
	}
	return "(" + strings.Join(parts, ", ") + ")"
}

func spellParameters(list *types.TypeParamList) string {
	var parts []string
	for p := range list.TypeParams() {
		parts = append(parts, spell(p)+" "+spell(p.Constraint()))
	}
	return strings.TrimSuffix("["+strings.Join(parts, ", ")+"]", "[]")
}

func TestBreaksOfAGoAPIAreFound(t *testing.T) {
	t.Parallel()
	const source = `package p
		const Most = 1
		var Err error
		type Driver interface{ Send(text string) error }
		type base struct{ Run string }
		type View struct{ base; ID string "json:id"; hidden int }
		type Page[T any] []T
		type State int
		const Done State = 1
		func Unshown()
		func (v View) State() State
		func New(size int, each func(n int)) *View`
	judge(t, source, func(source string) surface {
		return promisedAPI(exportsOfSource(t, source), "p.Most, p.Err, p.Driver, p.Page and p.New")
	}, []edit{
		{"func Unshown()", "", false},
		{"const Done State = 1", "", true},
		{"var Err error", "var Err, Other error; type More interface{ Do() }; func (*View) Next()", false},
		{"hidden int", "Shown bool", false},
		{"size int, each func(n int)", "n int, visit func(i int)", false},
		{"var Err error", "", true},
		{"Most = 1", "Most = 2", true},
		{"error }", "error; Close() }", true},
		{"error }", "error; sealed() }", true},
		{"Send(text string) error", "", true},
		{"Run string", "", true},
		{"ID string", "ID int", true},
		{"json:id", "json:name", true},
		{"hidden int", "hidden []int", true},
		{"T any", "T comparable", true},
		{"(v View)", "(v *View)", true},
		{"func(n int))", "func(n int), more ...int)", true},
	})
}

func exportsOfSource(t *testing.T, source string) map[string]types.Object {
	t.Helper()
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "p.go", source, 0)
	must.NoError(t, err)
	pkg, err := new(types.Config).Check("p", files, []*ast.File{file}, nil)
	must.NoError(t, err)
	return exportsOf(pkg)
}
