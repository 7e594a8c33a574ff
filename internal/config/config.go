// Package config owns semel.yaml: it reads the file, refuses what is unsafe,
// and compiles its tools. There is one file for each section and each kind of tool.
package config

import (
	"crypto/tls"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/driver/mcptool"
	"github.com/semelhq/semel/internal/driver/secret"
	"github.com/semelhq/semel/internal/driver/webhook"
	"github.com/semelhq/semel/internal/engine"
	"github.com/semelhq/semel/internal/text/textfile"
	"github.com/semelhq/semel/tool"
)

// maxFile bounds the configuration, and each file that it names.
var maxFile = textfile.Limit{MiB: 4, Cure: "check that it is the file you meant"}

// A Config is a file that has been checked, with its defaults filled in.
type Config struct {
	Database  Database
	NATS      NATS
	Namespace string
	Listen    string
	// MetricsListen is empty if /metrics is served on Listen.
	MetricsListen string
	// Certificate is nil if Listen is served without TLS.
	Certificate *tls.Certificate
	// Slots is how many calls an executor may have in flight.
	Slots int
	// Agents is nil if the file has no such section. An empty one permits nobody.
	Agents    map[string]Agent
	Operators map[string]Operator
	Workers   map[string]Worker
	// SignOn is nil if the console has no single sign-on.
	SignOn *access.SignOn
	// Tools are those that Semel calls itself. WorkerTools are those that code runs, with as much as the file says of them.
	Tools, WorkerTools map[string]*tool.Tool
	Budgets            []*tool.Budget
	// Webhooks has a receiver for each tool that declares a webhook.
	Webhooks map[string]*webhook.Receiver
	// PublicURL is where people reach the executor, with no final slash. It may be empty.
	PublicURL string
	Notify    []Notify
	MCP       MCP
	Prune     Prune
	Witness   Witness
	// Secrets is shared with the tools' drivers, which scrub whatever is added to it later.
	Secrets *secret.Set
	// Warnings are about what is allowed but probably not meant. Each names its file and line.
	Warnings []string
	// NeedRestart names the keys whose change a reload has left out of force.
	NeedRestart []string
	// Unfit is nil unless the file, though it loads, must not be served.
	Unfit error

	source source
	parts  map[string]part
	// firstSecrets are those of the process's first configuration. Those in retired have been replaced since, oldest first.
	firstSecrets *secret.Set
	retired      []string
	// unowned has the tools that went to admin for want of an owner, and not by choice.
	unowned map[string]bool
	// toolsSection is the file's `tools`, with presets spelled out.
	toolsSection value
	closers      []func()
	servers      *mcptool.Servers
}

// Close releases what the tools have opened since the file was read, such as
// connections and child processes. No tool may be called afterwards.
func (c *Config) Close() {
	closers := c.closers
	c.closers = nil
	for _, release := range slices.Backward(closers) {
		release()
	}
}

// onClose has release called by [Config.Close]. A file that is only checked is
// never closed, so a tool must open nothing until it is used.
func (l *loader) onClose(release func()) {
	l.config.closers = append(l.config.closers, release)
}

// Load reads and checks a file.
func Load(path string) (*Config, error) { return load(path, false) }

// LoadLocal is [Load] for a person's own machine, where `database` and `nats` may
// name variables that are set only in production. Their URLs are then left empty.
func LoadLocal(path string) (*Config, error) { return load(path, true) }

func load(path string, local bool) (*Config, error) {
	data, err := maxFile.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return source{name: path, data: data, local: local}.read(nil)
}

// Parse checks YAML or JSON. Name is the file's name in messages, and its folder
// is where ${file:…} looks. The error lists every problem, one a line.
func Parse(name string, data []byte) (*Config, error) {
	return source{name: name, data: data}.read(nil)
}

// read checks a source. Earlier is the configuration in force, or nil at the start.
func (s source) read(earlier *Config) (*Config, error) {
	text, err := textfile.Decode(s.data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.name, err)
	}
	l := &loader{name: s.name, folder: filepath.Dir(s.name), secrets: &secret.Set{}, local: s.local, files: s.files, earlier: earlier}
	root := l.parse(text)
	if root == nil {
		if len(l.problems) == 0 {
			l.failAt(1, "the file is empty; `semel init` writes one to start from")
		}
		return nil, l.failure()
	}
	config := readConfig(value{loader: l, node: root, line: root.line})
	if len(l.problems) > 0 {
		config.Close()
		return nil, l.failure()
	}
	config.Warnings = l.render(l.warnings)
	if len(l.standIns) > 0 {
		config.Unfit = errors.New(strings.Join(l.render(l.standIns), "\n"))
	}
	s.files, s.readings = l.files, l.readings
	config.source, config.parts, config.firstSecrets = s, l.readParts(root), l.secrets
	if earlier != nil {
		config.inherit(earlier)
	}
	l.earlier = nil // The configuration keeps its loader, and must not keep all those before it.
	return config, nil
}

func readConfig(v value) *Config {
	file := v.section()
	defer file.done()
	c := &Config{
		Database:  readDatabase(file.get("database").withoutUnsetURL()),
		NATS:      readNATS(file.get("nats").withoutUnsetURL()),
		Namespace: readNamespace(file.get("namespace")),
		Listen:    readListen(file.get("listen")),
		Slots:     file.get("slots").integer(engine.DefaultSlots, 1, engine.MaxSlots),
		PublicURL: readPublicURL(file.get("public_url")),
		Prune:     readPrune(file.get("prune")),
		Witness:   readWitness(file.get("witness")),
		Secrets:   v.secrets,
		servers:   &mcptool.Servers{Folder: v.folder, Secrets: v.secrets},
	}
	c.MetricsListen = readMetricsListen(file.get("metrics_listen"), c.Listen)
	if v.earlier != nil {
		c.keepStartSettings(v.earlier)
		c.servers.ShareWith(v.earlier.servers)
	}
	v.config = c
	v.onClose(c.servers.Close)
	c.toolsSection = file.get("tools")
	c.readTools(grantedTools(file))
	checkDoorNames(file.get("tools"))
	c.MCP = readMCP(file.get("mcp"))
	holders := tokenHolders{}
	c.Agents = readAgents(file.get("agents"), holders)
	c.Workers = readWorkers(file.get("workers"), holders)
	c.checkWorkerNames()
	c.SignOn = readSignOn(file.get("sso"))
	c.Operators = readOperators(file.get("operators"), holders)
	c.Budgets = c.readBudgets(file.get("budgets"))
	c.checkApprovers()
	c.Notify = readNotify(file.get("notify"))
	c.Certificate = readListenerTLS(file.get("tls"))
	return c
}
