package page

import "github.com/tidemark/tidemark/reconcile/storage"

const storageKinds = 5

func (v *view) storageRows() (rows []row) {
	for _, s := range v.Storage {
		r := row{Cluster: s.Cluster, Name: "etcd", Label: "Has room"}
		if s.Size > 0 {
			r.Detail = s.String()
		}
		if s.Limit > 0 {
			r.Bar = newBar(float64(s.Size), float64(s.Size), float64(s.Limit))
		}
		for _, k := range s.Kinds[:min(len(s.Kinds), storageKinds)] {
			if r.Items = append(r.Items, cell{k.Resource, number(int(k.Objects)) + " objects"}); k.Bytes > 0 {
				r.Items[len(r.Items)-1].Text += ", " + storage.Bytes(k.Bytes)
			}
		}
		r.flag(s.Limit == 0, muted, "No limit", "For a forecast, set storage.limit in the config to etcd's quota.")
		// Without a limit nobody relies on the figures, and some providers hide them.
		r.flag(s.Problem != "", muted, "Not known", s.Problem)
		r.flag(s.Problem != "" && s.Limit > 0, warning, "Not known", s.Problem)
		r.flag(s.NearlyFull(), warning, "Nearly full", "At its limit etcd refuses every write. Delete what is not needed, and then defragment it.")
		r.flag(s.Filling, bad, "Filling", "At this rate etcd refuses every write within an hour.")
		if len(s.Runaways) > 0 {
			r.flag(true, bad, "Runaway", s.Runaways[0].String()+".")
		} else if s.NearlyFull() || s.Filling {
			r.Fix = "tidemark scan"
		}
		rows = append(rows, r)
	}
	return rows
}
