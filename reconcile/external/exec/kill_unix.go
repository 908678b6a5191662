//go:build unix

package exec

import (
	"os/exec"
	"syscall"
)

// killGroupOnCancel ends a command's children with it. One that lived on could
// delete long after the live read that allowed it.
func killGroupOnCancel(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
