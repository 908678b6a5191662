package collector

import "math"

var (
	storageReadable = perCluster("storage_readable", "1 if the API server's metrics gave the size of etcd at the last reading.")
	storageSize     = perCluster("storage_size_bytes", "The file of etcd's largest member, with history and free pages. NOSPACE goes by this.")
	storageLimit    = perCluster("storage_limit_bytes", "etcd's quota, as the config gives it.")
	storageGrowth   = perCluster("storage_growth_bytes_per_second", "The growth that the file has kept up. A jump, or regrowth after a defrag, is none.")
	storageFullAt   = perCluster("storage_full_timestamp_seconds", "When that growth would reach the limit; +Inf if not within a year.")
	storageLive     = perCluster("storage_live_bytes", "The objects of the 20 largest kinds, without history. Needs Kubernetes 1.34.", "resource")
	storageObjects  = perCluster("storage_objects", "The number of objects of those kinds.", "resource")
	storageRunaway  = perCluster("storage_runaway", "1 for each writer that this replica finds filling etcd; otherwise one series of 0.",
		"user", "resource", "namespace")
	storageDenied = perCluster("storage_denied_total", "Writes of a runaway that this replica rejected.")
)

func (s *scrape) storage() {
	for _, e := range s.Storage {
		s.flag(storageReadable, e.Problem == "", e.Cluster)
		s.add(storageDenied, float64(e.Denied), e.Cluster)
		if e.Size > 0 {
			s.add(storageSize, float64(e.Size), e.Cluster)
			s.add(storageGrowth, e.Growth, e.Cluster)
		}
		if e.Limit > 0 {
			fullAt := math.Inf(1)
			if !e.FullAt.IsZero() {
				fullAt = float64(e.FullAt.Unix())
			}
			s.add(storageLimit, float64(e.Limit), e.Cluster)
			s.add(storageFullAt, fullAt, e.Cluster)
		}
		for _, k := range e.Kinds {
			if s.add(storageObjects, float64(k.Objects), e.Cluster, k.Resource); k.Bytes > 0 {
				s.add(storageLive, float64(k.Bytes), e.Cluster, k.Resource)
			}
		}
		for _, r := range e.Runaways {
			s.add(storageRunaway, 1, e.Cluster, r.User, r.Resource, r.Namespace)
		}
		if len(e.Runaways) == 0 {
			s.add(storageRunaway, 0, e.Cluster, "", "", "")
		}
	}
}
