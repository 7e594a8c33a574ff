//go:build unix

package devstack

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// The first read ends when the parent does, however it ends. The signal goes
// to the watchdog's process group, so no process id can be stale or missed.
// The second read ends when the last process that inherited that pipe is gone,
// which covers PostgreSQL's backends although they leave the group.
const watchdogScript = `
trap '' HUP INT QUIT TERM
echo
read -r _
kill -s QUIT 0
kill -s CONT 0
read -r _ <&3
[ -z "$1" ] || rm -rf -- "$1"
`

// A watchdog is a shell that outlives this process just long enough to stop
// what was started through it. It leads a process group of its own, which
// keeps the terminal's Ctrl-C away from those programs.
type watchdog struct {
	shell    *exec.Cmd
	parent   *os.File // open in this process alone
	children *os.File // open here, and in every program started
}

// startWatchdog starts one that holds lock, if any, until all has stopped,
// and then removes the folder named by remove, if any.
func startWatchdog(remove string, lock *os.File) (*watchdog, error) {
	parentEnd, parent, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = parentEnd.Close() }()
	childrenEnd, children, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, parent.Close())
	}
	defer func() { _ = childrenEnd.Close() }()

	shell := exec.Command("/bin/sh", "-c", watchdogScript, "semel-watchdog", remove)
	shell.Dir, shell.Env = "/", []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}
	shell.Stdin, shell.ExtraFiles = parentEnd, []*os.File{childrenEnd, lock}
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	ready, err := shell.StdoutPipe()
	if err == nil {
		err = shell.Start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start the watchdog: %w", err), parent.Close(), children.Close())
	}
	w := &watchdog{shell: shell, parent: parent, children: children}
	if _, err := ready.Read(make([]byte, 1)); err != nil {
		return nil, errors.Join(fmt.Errorf("start the watchdog: %w", err), w.close())
	}
	return w, nil
}

// start starts a command made by account.command under the watchdog's care.
func (w *watchdog) start(cmd *exec.Cmd) error {
	cmd.SysProcAttr.Setpgid, cmd.SysProcAttr.Pgid = true, w.shell.Process.Pid
	cmd.ExtraFiles = []*os.File{w.children}
	return cmd.Start()
}

// close has the watchdog do its work now, and waits for it.
func (w *watchdog) close() error {
	err := errors.Join(w.parent.Close(), w.children.Close())
	overdue := time.AfterFunc(handoverTimeout, func() { _ = syscall.Kill(-w.shell.Process.Pid, syscall.SIGKILL) })
	defer overdue.Stop()
	if waitErr := w.shell.Wait(); waitErr != nil {
		err = errors.Join(err, fmt.Errorf("stop the watchdog: %w", waitErr))
	}
	return err
}

func signalPostgres(_ string, process *os.Process, mode stopMode) error {
	if mode == stopImmediate {
		return process.Signal(syscall.SIGQUIT)
	}
	return process.Signal(syscall.SIGINT)
}

func tryLock(file *os.File) error {
	err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return errLocked
	}
	return os.NewSyscallError("flock", err)
}

// unlock does not rely on closing the file, because a child that is being
// started holds a copy of it until it execs.
func unlock(file *os.File) error {
	return os.NewSyscallError("flock", syscall.Flock(int(file.Fd()), syscall.LOCK_UN))
}
