//go:build !linux

package rig

import "syscall"

// childAttributes leaves a child in this process group: with no signal on the
// parent's death, Ctrl-C must reach it.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{} }
