package restore

import (
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/internal/archive"
)

// Choose returns what to restore of the entries that a filter found: the last object of each name.
// It refuses to guess which cluster or which of several objects is meant.
func Choose(entries []archive.Entry, f archive.Filter) ([]archive.Entry, error) {
	if f.Name == "" { // Contents come back with their Namespace.
		entries = slices.DeleteFunc(entries, func(e archive.Entry) bool { return e.WithNamespace })
	}
	if i := slices.IndexFunc(entries, func(e archive.Entry) bool { return e.Cluster != f.Cluster }); i >= 0 {
		return nil, fmt.Errorf("the records are of a fleet; choose one cluster with --cluster, such as %q, and point --kubeconfig at it", entries[i].Cluster)
	}
	entries = archive.Latest(entries, fullName)
	if f.Name != "" && len(entries) > 1 {
		return nil, fmt.Errorf("%d objects have that name, such as %q and %q; choose one with -n, or with KIND.GROUP",
			len(entries), entries[0].Subject(), entries[1].Subject())
	}
	return entries, nil
}

// fullName is what no two objects of a cluster have at once.
func fullName(e archive.Entry) string { return e.GroupKind().Group + " " + e.Subject() }
