package cli

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/semelhq/semel/internal/config"
)

var loneVariable = regexp.MustCompile(`^\$\{(\w+)\}$`)

// standIns pass the configuration's checks, and are taken out before anything connects.
var standIns = map[string]string{"database": "postgres://unset.invalid", "nats": "nats://unset.invalid"}

// loadLocalConfig loads a configuration in which `database` and `nats` may name
// variables that are set only in production. Those keys are then left empty.
func (a *app) loadLocalConfig() (*config.Config, error) {
	cfg, strict := a.loadConfig()
	if strict == nil {
		return cfg, nil
	}
	text, err := readTextFile(a.config)
	var document yaml.Node
	if err != nil || yaml.Unmarshal(text, &document) != nil || len(document.Content) == 0 {
		return nil, strict
	}
	// The text is edited in place, so that other errors keep their lines. Going backwards keeps the columns true.
	lines := strings.Split(string(text), "\n")
	for _, pair := range slices.Backward(members(document.Content[0])) {
		standIn, value := standIns[pair[0].Value], pair[1]
		for _, inner := range members(value) {
			if inner[0].Value == "url" {
				value = inner[1]
			}
		}
		match := loneVariable.FindStringSubmatch(value.Value)
		if standIn == "" || match == nil || os.Getenv(match[1]) != "" || value.Line > len(lines) {
			continue
		}
		line := []rune(lines[value.Line-1])
		column := min(value.Column-1, len(line))
		lines[value.Line-1] = string(line[:column]) + strings.Replace(string(line[column:]), value.Value, standIn, 1)
	}
	cfg, err = config.Parse(a.config, []byte(strings.Join(lines, "\n")))
	if err != nil {
		return nil, err
	}
	if cfg.Database.URL == standIns["database"] {
		cfg.Database.URL = ""
	}
	if cfg.NATS.URL == standIns["nats"] {
		cfg.NATS.URL = ""
	}
	return cfg, nil
}

func members(node *yaml.Node) [][]*yaml.Node {
	if node.Kind != yaml.MappingNode {
		return nil
	}
	return slices.Collect(slices.Chunk(node.Content, 2))
}
