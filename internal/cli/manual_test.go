package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/cli/deadimport"
	"github.com/semelhq/semel/internal/cli/drill"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/dev/teststack"
)

// This file holds every Markdown page to the product. It is in this package
// because only here can a command line be checked without being run.

// aroundToolKeys completes a "yaml tool" sample, whose lines follow it as keys of the last tool.
const aroundToolKeys = `tools:
  recharge: {http: {url: "https://pay.example/v1/charges"}}
  refund:
    http: {url: "https://pay.example/v1/refunds"}`

var (
	fencedBlock = regexp.MustCompile("(?ms)^ *```(.*?)\n(.*?)^ *```$")
	codeSpan    = regexp.MustCompile("`[^`\n]*`")
	linkTarget  = regexp.MustCompile(`(?m)(?:\]\(|^\[[^\]]+\]: )([^)\s]+)`)
	headingLine = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
	envVariable = regexp.MustCompile(`\$\{([A-Z_]+)\}`)
	promptLine  = regexp.MustCompile(`(?m)^\$ (?:.*\\\n)*.*`)
	quotedJSON  = regexp.MustCompile(`'(\{"id"[^']*)'`)
	// shellToken is a comment, a redirection with its file, an operator, or a word.
	shellToken = regexp.MustCompile(`#.*|\d?[<>]+&? *\S+|[|&;()\n]|(?:'[^']*'|"(?:\\.|[^"\\])*"|[^\s'"|&;()<>])+`)
	assignment = regexp.MustCompile(`^\w+=`)
)

// A proofreader checks pages, and counts what it has checked.
type proofreader struct {
	t     *testing.T
	files fs.FS
	// folder has the credentials and certificates that samples name.
	folder  string
	checked map[string]int
}

func TestTheManualIsTrue(t *testing.T) {
	_, login := teststack.Secured(t)
	p := &proofreader{t: t, files: os.DirFS("../.."), folder: filepath.Dir(login.CA), checked: map[string]int{}}
	err := os.WriteFile(filepath.Join(p.folder, "executor.creds"), login.NewUser(t, time.Time{}), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	err = fs.WalkDir(p.files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (entry.Name() == "node_modules" || entry.Name()[0] == '.'):
			return fs.SkipDir
		case path.Ext(name) == ".md":
			for _, fault := range p.page(name) {
				t.Errorf("%s: %v", name, fault)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, kind := range []string{"configuration", "intent", "command", "link"} {
		if p.checked[kind] == 0 {
			t.Errorf("no %s was found to check", kind)
		}
	}
	t.Log(p.checked)
}

func TestTheManualsChecksCanFail(t *testing.T) {
	block := func(label, text string) string { return "```" + label + "\n" + text + "\n```\n" }
	for page, want := range map[string]string{
		block("yaml", "slotz: 1"):                                      "slotz",
		block("yaml", "agents: {bot: {token: short}}"):                 "16",
		block("yaml tool", "approval: {when: 'args.'}"):                "approval.when",
		block("yaml map", "agent: a\nidd: b"):                          "idd",
		block("yaml costs", "cal: 1"):                                  "cal",
		block("yml", "slots: 1"):                                       "label",
		block("json", `{"id": "a", "tool": "t", "arguments": {}}`):     "arguments",
		block("json", `{"id": "a", "steps": []}`):                      "steps",
		block("json receipt", `{"intent": {"status": "running"}}`):     "status",
		block("sql", `SELECT semel.publish('a', '{"id": "a"}');`):      "tool",
		block("sh", `echo '{"id": "a", "tool": 1}' | semel submit`):    "tool",
		block("sh", "semel start"):                                     "not a command",
		block("sh", "A=1 semel intent drop x"):                         "not a command",
		block("sh", "go run ./cmd/semel demo --fast"):                  "--fast",
		block("sh", "true && semel submit < file \\\n  --wait soon"):   "--wait",
		block("sh", "semel intent show"):                               "argument",
		block("sh", "semel relay --install --print-ddl"):               "print-ddl",
		block("console", "$ semel case list | semel case deny\nDone."): `"note"`,
		"[a](gone.md)":                     "gone.md",
		"![a](../gone.png)":                "gone.png",
		"[a]: gone.md":                     "gone.md",
		"# Here\n[a](#there)":              "#there",
		"[a](../other.md#only-a-comment)":  "#only-a-comment",
		"[a](../other.md#the-semel-dev-2)": "#the-semel-dev-2",

		// These have no fault.
		"[a](../other.md#the-semel-dev-1), `[a](gone.md)`, [b](https://example.com/gone.md)": "",
		block("sh", "semel tool pause t --note 'a | b' # semel start"):                       "",
		block("console", "$ semel version\nsemel start"):                                     "",
	} {
		files := fstest.MapFS{
			"docs/page.md": {Data: []byte(page)},
			"other.md":     {Data: []byte("# The `semel dev`\n## The semel dev\n" + block("sh", "# only a comment"))},
		}
		faults := (&proofreader{t: t, files: files, checked: map[string]int{}}).page("docs/page.md")
		if len(faults) != min(len(want), 1) || !strings.Contains(fmt.Sprint(faults), want) {
			t.Errorf("%s\ngot %v, want %q", page, faults, want)
		}
	}
}

func (p *proofreader) read(name string) (string, error) {
	text, err := fs.ReadFile(p.files, name)
	return strings.ReplaceAll(string(text), "\r\n", "\n"), err
}

func (p *proofreader) page(name string) (faults []error) {
	text, err := p.read(name)
	if err != nil {
		return []error{err}
	}
	for _, at := range fencedBlock.FindAllStringSubmatchIndex(text, -1) {
		if err := p.sample(text[at[2]:at[3]], text[at[4]:at[5]]); err != nil {
			faults = append(faults, fmt.Errorf("the sample at line %d: %w", strings.Count(text[:at[0]], "\n")+1, err))
		}
	}
	prose := codeSpan.ReplaceAllString(fencedBlock.ReplaceAllString(text, ""), "")
	for _, match := range linkTarget.FindAllStringSubmatch(prose, -1) {
		if err := p.link(name, match[1]); err != nil {
			faults = append(faults, fmt.Errorf("the link to %s: %w", match[1], err))
		}
	}
	return faults
}

// sample checks a fenced block as what its label says it is. CONTRIBUTING.md lists the labels.
func (p *proofreader) sample(label, text string) (err error) {
	switch label {
	case "yaml":
		err = p.configuration(text)
	case "yaml tool":
		err = p.configuration(aroundToolKeys + strings.ReplaceAll("\n"+text, "\n", "\n    "))
	case "yaml map":
		_, err = deadimport.ParseMapping("sample", []byte(text))
	case "yaml costs":
		_, err = drill.ParseCosts("sample", []byte(text))
	case "json":
		err = p.submission(text)
	case "json receipt":
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(new(intent.Receipt))
	case "sh":
		err = errors.Join(p.script(text), p.quotedSubmissions(text))
	case "console":
		err = p.sample("sh", strings.ReplaceAll("\n"+strings.Join(promptLine.FindAllString(text, -1), "\n"), "\n$ ", "\n"))
	case "sql":
		err = p.quotedSubmissions(text)
	case "python example":
		err = p.excerpt(text, "sdk/python/examples/langgraph_agent.py")
	case "", "text", "go", "promql", "python", "ts":
	default:
		err = fmt.Errorf("nothing checks the label %q; use one that CONTRIBUTING.md lists", label)
	}
	return err
}

// excerpt checks that a sample has only lines of a program that other tests run, in their order.
func (p *proofreader) excerpt(text, program string) error {
	source, err := fs.ReadFile(p.files, program)
	if err != nil {
		return err
	}
	rest := string(source)
	for line := range strings.Lines(text) {
		var found bool
		if _, rest, found = strings.Cut(rest, strings.TrimSpace(line)); !found {
			return fmt.Errorf("%s lacks %q", program, line)
		}
	}
	return nil
}

func (p *proofreader) configuration(text string) error {
	p.checked["configuration"]++
	for _, match := range envVariable.FindAllStringSubmatch(text, -1) {
		name, scheme := match[1], "https"
		if name == "DATABASE_URL" || strings.HasSuffix(name, "_DB") {
			scheme = "postgres"
		}
		value := scheme + "://host.example/" + name
		if name == "LISTEN" {
			value = "127.0.0.1:8470"
		}
		p.t.Setenv(name, value)
	}
	cfg, err := config.Parse(filepath.Join(p.folder, "sample"), []byte(text))
	if err == nil && len(cfg.Warnings) > 0 {
		return fmt.Errorf("it draws warnings: %q", cfg.Warnings)
	}
	return err
}

func (p *proofreader) submission(text string) error {
	p.checked["intent"]++
	_, err := intent.Parse([]byte(text))
	return err
}

func (p *proofreader) quotedSubmissions(text string) (err error) {
	for _, match := range quotedJSON.FindAllStringSubmatch(text, -1) {
		err = errors.Join(err, p.submission(match[1]))
	}
	return err
}

func (p *proofreader) script(text string) (err error) {
	var words []string
	for _, token := range shellToken.FindAllString(strings.ReplaceAll(text, "\\\n", " ")+"\n", -1) {
		switch {
		case strings.Contains("|&;()\n", token):
			err, words = errors.Join(err, p.command(words)), nil
		case strings.IndexAny(strings.TrimLeft(token, "12"), "#<>") == 0:
		case len(words) > 0 || !assignment.MatchString(token):
			words = append(words, strings.Trim(token, `'"`))
		}
	}
	return err
}

// command goes as far as cobra does before it runs a command. Other programs' lines pass.
func (p *proofreader) command(words []string) error {
	if len(words) > 2 && words[0] == "go" && words[1] == "run" {
		words = words[2:]
	}
	if len(words) == 0 || path.Base(words[0]) != "semel" {
		return nil
	}
	p.checked["command"]++
	root := (&app{}).root()
	root.InitDefaultCompletionCmd()
	cmd, rest, err := root.Find(words[1:])
	if err == nil && cmd.HasSubCommands() {
		err = errors.New("not a command")
	}
	if err == nil {
		err = cmd.ParseFlags(rest)
	}
	if err == nil {
		err = errors.Join(cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
	}
	if err != nil {
		return fmt.Errorf("`%s`: %w", strings.Join(words, " "), err)
	}
	return nil
}

func (p *proofreader) link(from, target string) error {
	if strings.Contains(target, "://") {
		return nil
	}
	p.checked["link"]++
	name, anchor, _ := strings.Cut(target, "#")
	if name == "" {
		name = path.Base(from)
	}
	name = path.Join(path.Dir(from), name)
	if anchor == "" {
		_, err := fs.Stat(p.files, name)
		return err
	}
	text, err := p.read(name)
	if err == nil && !slices.Contains(headingAnchors(text), anchor) {
		return errors.New("no heading has that anchor")
	}
	return err
}

// headingAnchors names a page's headings as GitHub does.
func headingAnchors(text string) (anchors []string) {
	seen := map[string]int{}
	for _, match := range headingLine.FindAllStringSubmatch(fencedBlock.ReplaceAllString(text, ""), -1) {
		anchor := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		if seen[anchor]++; seen[anchor] > 1 {
			anchor = fmt.Sprintf("%s-%d", anchor, seen[anchor]-1)
		}
		anchors = append(anchors, anchor)
	}
	return anchors
}
