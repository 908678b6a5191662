// Fetch prints the path of each program that it is given, fetching it the way
// the tests would.
package main

import (
	"fmt"
	"os"

	"github.com/tidemark/tidemark/test/rig"
)

func main() {
	for _, name := range os.Args[1:] {
		path, err := rig.Find(name)
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		fmt.Println(path)
	}
}
