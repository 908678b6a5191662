package collector

import (
	"math"

	"github.com/tidemark/tidemark/reconcile/storage"
)

func (s subject) storage(state *State) {
	for _, e := range state.Storage {
		s := s.cluster(e.Cluster)
		s.flag("storage_readable", e.Problem == "", "1 if the API server's metrics gave the size of etcd at the last reading.")
		s.add("storage_denied_total", float64(e.Denied), "Writes of a runaway that this replica rejected.")
		if e.Size > 0 {
			s.add("storage_size_bytes", float64(e.Size), "The file of etcd's largest member, with history and free pages. NOSPACE goes by this.")
			s.add("storage_growth_bytes_per_second", e.Growth, "The growth that the file has kept up. A jump, or regrowth after a defrag, is none.")
		}
		if e.Limit > 0 {
			fullAt := math.Inf(1)
			if !e.FullAt.IsZero() {
				fullAt = float64(e.FullAt.Unix())
			}
			s.add("storage_limit_bytes", float64(e.Limit), "etcd's quota, as the config gives it.")
			s.add("storage_full_timestamp_seconds", fullAt, "When that growth would reach the limit; +Inf if not within a year.")
		}
		for _, k := range e.Kinds {
			s := s.with("resource", k.Resource)
			if s.add("storage_objects", float64(k.Objects), "The number of objects of those kinds."); k.Bytes > 0 {
				s.add("storage_live_bytes", float64(k.Bytes), "The objects of the 20 largest kinds, without history. Needs Kubernetes 1.34.")
			}
		}
		writers := e.Runaways
		if len(writers) == 0 {
			writers = []storage.Runaway{{}}
		}
		for _, w := range writers {
			s.with("user", w.User).with("resource", w.Resource).with("namespace", w.Namespace).flag("storage_runaway", len(e.Runaways) > 0,
				"1 for each writer that this replica finds filling etcd; otherwise one series of 0.")
		}
	}
}
