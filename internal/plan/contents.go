package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

const maxKeptNames = 20

// Contents is what a Namespace takes with it.
type Contents struct {
	// Objects counts them by kind.
	Objects map[string]int `json:"objects"`
	// Kept counts those that are marked to keep, and KeptNames has the first as KIND/NAME.
	Kept      int      `json:"kept,omitempty"`
	KeptNames []string `json:"keptNames,omitempty"`
	// KeepHolds is true if a kept object holds the Namespace.
	KeepHolds bool `json:"keepHolds,omitempty"`
	// Unread says why there may be more.
	Unread string `json:"unread,omitempty"`
}

func (c *Contents) Add(kind, name string, kept bool) {
	if c.Objects[kind]++; !kept {
		return
	}
	if c.Kept++; c.Kept <= maxKeptNames {
		c.KeptNames = append(c.KeptNames, kind+"/"+name)
	}
}

// Summary counts the objects, as in "2 ConfigMap, 1 Service".
func (c *Contents) Summary() string {
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(c.Objects)) {
		parts = append(parts, fmt.Sprint(c.Objects[kind], " ", kind))
	}
	switch {
	case c.Unread != "":
		parts = append(parts, "whatever could not be read")
	case parts == nil:
		return "nothing"
	}
	return strings.Join(parts, ", ")
}

// KeptSummary names the kept objects and says what becomes of them. It is empty if there are none.
func (c *Contents) KeptSummary() string {
	names := strings.Join(c.KeptNames, ", ")
	if more := c.Kept - len(c.KeptNames); more > 0 {
		names += fmt.Sprintf(" and %d more", more)
	}
	switch {
	case c.Kept == 0:
		return ""
	case c.KeepHolds:
		return names + " (holding the Namespace)"
	}
	return names + " (deleted too, since the rule has keepHolds: false)"
}

// String is the end of a line in a plan's table.
func (c *Contents) String() string {
	if c == nil {
		return ""
	}
	return strings.TrimSuffix("; takes with it: "+c.Summary()+"; kept: "+c.KeptSummary(), "; kept: ")
}
