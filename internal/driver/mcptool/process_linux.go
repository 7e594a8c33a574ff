package mcptool

import (
	"os"
	"os/exec"
	"syscall"
)

// killWithParent has the kernel kill the child if the executor is killed. A group of its own
// keeps a terminal's Ctrl-C from cutting its calls short, and takes in what it starts.
func killWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

func terminate(process *os.Process) { _ = syscall.Kill(-process.Pid, syscall.SIGTERM) }

func kill(process *os.Process) {
	_ = syscall.Kill(-process.Pid, syscall.SIGKILL)
	_ = process.Kill() // it may have left its group
}
