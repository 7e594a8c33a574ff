// Package preset owns the ready-made tools: one YAML file each, which names its
// parameters, declares the tool, and gives the source of each claim about the provider.
//
// Package config fills a preset in and checks it.
package preset

import (
	"embed"
	"fmt"
	"io/fs"
	"strings"

	"go.yaml.in/yaml/v3"
)

//go:embed *.yaml
var files embed.FS

// A Preset is a tool with blanks in it.
type Preset struct {
	Name       string      `yaml:"-"`
	Summary    string      `yaml:"summary"`
	Parameters []Parameter `yaml:"with"`
	// Source is the whole file. Under its key "tool", $(NAME) stands for a parameter, in a key or a value.
	Source []byte `yaml:"-"`
}

// A Parameter is a key under a tool's "with".
type Parameter struct {
	Name string `yaml:"name"`
	// About follows "give" in a message.
	About string `yaml:"about"`
	// Default may name an earlier parameter. With none, the parameter is required, unless it enables a key.
	Default string `yaml:"default"`
	// Enables names a key of the tool that is left out unless the parameter is given.
	Enables string `yaml:"enables"`
	// Variable is the environment variable that a new file reads a required parameter from.
	Variable string `yaml:"variable"`
	// Pattern is a regular expression that the value must match, if there is one.
	Pattern string `yaml:"pattern"`
	Secret  bool   `yaml:"secret"`
	// Choices, if there are any, are the only values allowed. Each gives the text of some further blanks.
	Choices map[string]map[string]string `yaml:"choices"`
}

// IsRequired reports whether a tool must give the parameter.
func (p Parameter) IsRequired() bool { return p.Default == "" && p.Enables == "" }

// Names lists the presets in order.
func Names() []string {
	names, _ := fs.Glob(files, "*.yaml") // the pattern is well formed
	for i, name := range names {
		names[i] = strings.TrimSuffix(name, ".yaml")
	}
	return names
}

// Find returns nil if there is no such preset.
func Find(name string) *Preset {
	source, err := files.ReadFile(name + ".yaml")
	if err != nil {
		return nil
	}
	p := &Preset{Name: name, Source: source}
	if err := yaml.Unmarshal(source, p); err != nil {
		panic(fmt.Sprintf("the built-in preset %s is damaged: %v", name, err))
	}
	return p
}
