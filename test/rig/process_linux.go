package rig

import "syscall"

// childAttributes makes a child die with this process. Its own process group
// keeps Ctrl-C from it, so that clean-ups stop things in order.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
