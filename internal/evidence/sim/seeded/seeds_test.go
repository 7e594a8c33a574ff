//go:build !race

package seeded

const seeds = 200
