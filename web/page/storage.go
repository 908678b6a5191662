package page

import (
	_ "embed"

	"github.com/tidemark/tidemark/reconcile/storage"
)

//go:embed storage.html
var storageMarkup string

// storageKinds is how many of the largest kinds a row names.
const storageKinds = 5

// storageRow is one cluster's etcd.
type storageRow struct {
	status
	Summary string
	// Share is the percentage of the limit, at most 100, and 0 without one.
	Share   float64
	Largest []storageKind
}

type storageKind struct {
	Resource, Size string
	Objects        int
}

func newStorageRow(s storage.Status) storageRow {
	row := storageRow{status: newStatus(s.Cluster, "etcd", "Has room")}
	if s.Size > 0 {
		row.Summary = s.String()
	}
	if s.Limit > 0 {
		row.Share = min(100, percent(float64(s.Size), float64(s.Limit)))
	}
	for _, k := range s.Kinds[:min(len(s.Kinds), storageKinds)] {
		kind := storageKind{Resource: k.Resource, Objects: int(k.Objects)}
		if k.Bytes > 0 {
			kind.Size = storage.Bytes(k.Bytes)
		}
		row.Largest = append(row.Largest, kind)
	}
	row.flag(s.Limit == 0, muted, "No limit", "For a forecast, set storage.limit in the config to etcd's quota.")
	// Without a limit nobody relies on the figures, and some providers hide them.
	row.flag(s.Problem != "", muted, "Not known", s.Problem)
	row.flag(s.Problem != "" && s.Limit > 0, warning, "Not known", s.Problem)
	row.flag(s.NearlyFull(), warning, "Nearly full", "At its limit etcd refuses every write. Delete what is not needed, and then defragment it.")
	row.flag(s.Filling, bad, "Filling", "At this rate etcd refuses every write within an hour.")
	if len(s.Runaways) > 0 {
		row.flag(true, bad, "Runaway", s.Runaways[0].String()+".")
	} else if s.NearlyFull() || s.Filling {
		row.Fix = "tidemark scan"
	}
	return row
}
