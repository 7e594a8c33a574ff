package drill

import (
	"context"
	"os/exec"
	"syscall"
)

// shell hands cmd.exe the line as it was typed, since it does not read quotes as other programs do.
func shell(ctx context.Context, command string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "cmd.exe")
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd.exe /S /C "` + command + `"`}
	return cmd
}
