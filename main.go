// Tidemark keeps Kubernetes clusters from filling up.
package main

import (
	"os"

	"github.com/tidemark/tidemark/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:], os.Stdout, os.Stderr))
}
