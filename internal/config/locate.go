package config

import (
	"strings"

	"github.com/semelhq/semel/internal/receipt"
	"github.com/semelhq/semel/internal/sqltool"
	"github.com/semelhq/semel/tool"
)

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

// Receipts is the book of a sql tool, and nil for any other.
func (c *Config) Receipts(name string) *receipt.Book { return receiptsOf(c.Tools[name]) }

func receiptsOf(t *tool.Tool) *receipt.Book {
	driver := t.Driver
	if r, rotates := driver.(*rotor); rotates {
		driver = r.current.Load().driver
	}
	if sql, ok := driver.(*sqltool.Driver); ok {
		return sql.Book
	}
	return nil
}
