//go:build race

package seeded

// The race detector makes a world ten times slower, and a world has one goroutine.
const seeds = 32
