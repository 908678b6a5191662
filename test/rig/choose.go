package rig

import (
	"fmt"
	"slices"
	"strings"
)

// Choose returns the items that a comma-separated list names, or all of them if it is empty.
func Choose[E any](items []E, list string, name func(E) string) ([]E, error) {
	if list == "" {
		return items, nil
	}
	var names []string
	for _, item := range items {
		names = append(names, name(item))
	}
	var chosen []E
	for wanted := range strings.SplitSeq(list, ",") {
		i := slices.Index(names, wanted)
		if i < 0 {
			return nil, fmt.Errorf("there is no %q: choose from %s", wanted, strings.Join(names, ", "))
		}
		chosen = append(chosen, items[i])
	}
	return chosen, nil
}
