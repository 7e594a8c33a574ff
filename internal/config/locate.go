package config

import "strings"

// Locate finds a tool's key, such as "lookup.found", and gives its whole path. A key that a preset
// brought is on the preset's line. One that is not written gives way to its section, if that is.
func (c *Config) Locate(name, key string) (file string, line int, path string) {
	at := c.declared.section().get(name)
	for i, part := range strings.Split(key, ".") {
		if inner := at.section().get(part); inner.given() || i == 0 {
			at = inner
		}
	}
	return c.declared.loader.name, at.line, at.path
}
