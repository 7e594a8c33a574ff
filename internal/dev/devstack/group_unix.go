//go:build unix

package devstack

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// A Group is a temporary folder and some programs, frozen or not, that all go
// when this process does, however it ends. The programs must end at SIGQUIT.
type Group struct{ folder *folder }

// NewGroup makes one whose folder has this word in its name.
func NewGroup(word string) (*Group, error) {
	f, err := temporaryFolder("", word)
	if err != nil {
		return nil, err
	}
	return &Group{f}, nil
}

// Dir is the folder.
func (g *Group) Dir() string { return g.folder.path }

// Start starts a command, whose SysProcAttr and ExtraFiles it replaces.
func (g *Group) Start(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{}
	return g.folder.watchdog.start(cmd)
}

// Close ends the programs, and removes the folder.
func (g *Group) Close() error { return g.folder.close() }

// Freeze stops a child process, and returns once it has stopped. Its threads
// go on for a while after the signal is sent, the longer the busier the machine.
func Freeze(child *os.Process) error {
	if err := child.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	for {
		var status syscall.WaitStatus
		_, err := syscall.Wait4(child.Pid, &status, syscall.WUNTRACED, nil)
		switch {
		case err == syscall.EINTR:
		case err == nil && !status.Stopped():
			return fmt.Errorf("process %d ended before it could be frozen", child.Pid)
		default:
			return err
		}
	}
}
