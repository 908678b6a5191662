//go:build !unix

package directory

import (
	"errors"
	"os"
)

func mountID(*os.File) (uint64, error) { return 0, errors.ErrUnsupported }
