//go:build !linux

package mcptool

import (
	"os"
	"os/exec"
	"syscall"
)

// killWithParent can do nothing here. The child of a killed executor sees its input end, and must stop by itself.
func killWithParent(*exec.Cmd) {}

func terminate(process *os.Process) { _ = process.Signal(syscall.SIGTERM) }

func kill(process *os.Process) { _ = process.Kill() }
