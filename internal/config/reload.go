package config

import (
	"fmt"
	"maps"
	"slices"
)

// maxRetired is how many secrets stay scrubbed after reloads have replaced them.
const maxRetired = 1024

// A source is all that a configuration is read from, besides the environment.
type source struct {
	name string
	data []byte
	// local is set by [LoadLocal].
	local bool
	// files has the text of the files that data names, by path. One that it lacks is read from the disk.
	files    map[string]string
	readings []reading
}

// Reload reads the file again, with every file that it names, and returns the configuration that follows c.
// That keeps the settings which only a start can change. Both must be closed. If it fails, c is as it was.
func (c *Config) Reload() (*Config, error) {
	next := c.source
	if isPipe(next.name) {
		return nil, fmt.Errorf("%s is not a regular file, so it cannot be read again; restart the executor", next.name)
	}
	data, err := maxFile.ReadFile(next.name)
	if err != nil {
		return nil, err
	}
	next.data, next.files = data, maps.Clone(next.files)
	maps.DeleteFunc(next.files, func(path, _ string) bool { return !isPipe(path) })
	return next.read(c)
}

// Rotate is [Config.Reload] for new texts of files that c names. It goes by the text that c was read from,
// so an edit that nobody has signalled stays out of force. If some texts fail a check, it still takes the others,
// so that one tool's broken file does not keep another's new key out. It then returns a configuration and an error.
func (c *Config) Rotate(texts map[string]string) (*Config, error) {
	next, fault := c.withFiles(texts)
	if fault == nil {
		return next, nil
	}
	taken := map[string]string{}
	for _, group := range c.source.changedByPart(texts) {
		trial := maps.Clone(taken)
		for _, path := range group {
			trial[path] = texts[path]
		}
		if len(trial) == len(taken) || len(trial) == len(texts) {
			continue
		}
		better, err := c.withFiles(trial)
		if err != nil {
			continue
		}
		if next != nil {
			next.Close()
		}
		next, taken = better, trial
	}
	return next, fault
}

func (c *Config) withFiles(texts map[string]string) (*Config, error) {
	next := c.source
	next.files = map[string]string{}
	maps.Copy(next.files, c.source.files)
	maps.Copy(next.files, texts)
	return next.read(c)
}

// startKeys are the sections that keepStartSettings keeps.
var startKeys = []string{"database", "listen", "metrics_listen", "namespace", "nats", "prune", "slots", "witness"}

// keepStartSettings comes before the tools are read, since a sql tool goes by the namespace and the database.
func (c *Config) keepStartSettings(earlier *Config) {
	c.Database, c.NATS, c.Namespace = earlier.Database, earlier.NATS, earlier.Namespace
	c.Listen, c.MetricsListen = earlier.Listen, earlier.MetricsListen
	c.Slots, c.Prune, c.Witness = earlier.Slots, earlier.Prune, earlier.Witness
}

// inherit gives a configuration what it takes over from the one before it.
func (c *Config) inherit(earlier *Config) {
	for _, key := range startKeys {
		if c.parts[key].exact != earlier.parts[key].exact {
			c.NeedRestart = append(c.NeedRestart, key)
			c.keepPart(key, earlier)
		}
	}
	if (c.Certificate == nil) != (earlier.Certificate == nil) { // A listener speaks TLS from its start, or never.
		c.NeedRestart = append(c.NeedRestart, "tls")
		c.keepPart("tls", earlier)
		c.Certificate = earlier.Certificate
	}
	c.keepSecrets(earlier)
	c.keepListings(earlier)
}

// keepPart leaves a part on record as it is in force, and not as the file now has it.
func (c *Config) keepPart(name string, earlier *Config) {
	delete(c.parts, name)
	if kept, given := earlier.parts[name]; given {
		c.parts[name] = kept
	}
}

// keepSecrets goes on scrubbing the secrets of the first configuration, and the latest of those that have been replaced since.
func (c *Config) keepSecrets(earlier *Config) {
	c.firstSecrets = earlier.firstSecrets
	c.Secrets.Add(c.firstSecrets.Values()...)
	held := map[string]bool{}
	for _, text := range c.Secrets.Values() {
		held[text] = true
	}
	for _, text := range slices.Concat(earlier.retired, earlier.Secrets.Values()) {
		if !held[text] {
			held[text] = true
			c.retired = append(c.retired, text)
		}
	}
	c.retired = c.retired[max(0, len(c.retired)-maxRetired):]
	c.Secrets.Add(c.retired...)
}
