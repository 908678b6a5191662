//go:build !unix

package exec

import "os/exec"

func killGroupOnCancel(*exec.Cmd) {}
