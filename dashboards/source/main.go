// Source writes the dashboards in the directory above, with Grafana's Foundation SDK.
package main

//go:generate go run .

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
)

func main() {
	for _, b := range []board{overview, expiry, quotas, storage} {
		if err := write(b); err != nil {
			fmt.Fprintf(os.Stderr, "dashboard %s: %v\n", b.name, err)
			os.Exit(1)
		}
	}
}

func write(b board) error {
	built, err := b.build()
	if err != nil {
		return err
	}
	text, err := json.MarshalIndent(built, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join("..", b.name+".json"), append(text, '\n'), 0o644)
}
