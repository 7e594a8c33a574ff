package devstack

import "syscall"

func (account) attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{} }
