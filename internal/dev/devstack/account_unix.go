//go:build unix

package devstack

import "syscall"

func (a account) attributes() *syscall.SysProcAttr {
	if a.isOurs() {
		return &syscall.SysProcAttr{}
	}
	return &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: a.uid, Gid: a.gid}}
}
