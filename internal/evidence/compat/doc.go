// Package compat has only tests. They hold Semel to its layers, and to what its releases
// offered and stored, as recorded in testdata. docs/compatibility.md says how to add to that.
package compat
