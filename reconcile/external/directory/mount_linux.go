package directory

import (
	"fmt"
	"os"
	"strings"
)

// mountID tells mounts apart. The device number would not: a bind mount can share it with its parent.
func mountID(f *os.File) (id uint64, err error) {
	info, err := os.ReadFile(fmt.Sprintf("/proc/self/fdinfo/%d", f.Fd()))
	if _, rest, _ := strings.Cut(string(info), "mnt_id:"); err == nil {
		_, err = fmt.Sscan(rest, &id)
	}
	return id, err
}
