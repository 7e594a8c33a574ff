//go:build unix

package teststack

import (
	"os"

	"github.com/semelhq/semel/internal/dev/devstack"
)

// Freeze stops a child process, and returns once it has stopped.
func Freeze(child *os.Process) error { return devstack.Freeze(child) }
