//go:build unix

package teststack

import (
	"fmt"
	"os"
	"syscall"
)

// Freeze stops a child process, and returns once it has stopped. Its threads
// go on for a while after the signal is sent, the longer the busier the machine.
func Freeze(child *os.Process) error {
	if err := child.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	for {
		var status syscall.WaitStatus
		switch _, err := syscall.Wait4(child.Pid, &status, syscall.WUNTRACED, nil); {
		case err == syscall.EINTR:
		case err == nil && !status.Stopped():
			return fmt.Errorf("process %d ended before it could be frozen", child.Pid)
		default:
			return err
		}
	}
}
