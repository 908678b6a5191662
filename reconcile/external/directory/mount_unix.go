//go:build unix && !linux

package directory

import (
	"os"

	"golang.org/x/sys/unix"
)

// mountID is the device number, which every mount has to itself on these systems.
func mountID(f *os.File) (uint64, error) {
	var stat unix.Stat_t
	err := unix.Fstat(int(f.Fd()), &stat)
	return uint64(stat.Dev), err
}
