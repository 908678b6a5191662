package collector

var (
	binBytes        = perCluster("undo_bin_bytes", "What the records in the bin take of binSize. 0 on a standby.")
	retainedVolumes = perCluster("undo_retained_volumes", "Volumes that are retained so that their claim can be restored. 0 on a standby.")
	retainedBytes   = perCluster("undo_retained_bytes", "The capacity of the retained volumes.")
	unrecorded      = perCluster("undo_unrecorded_total", "Deletions that cannot be taken back, for lack of room in the bin or of a right.")
)

func (s *scrape) undo() {
	for _, u := range s.Undo {
		s.add(binBytes, float64(u.BinBytes), u.Cluster)
		s.add(retainedVolumes, float64(u.Volumes), u.Cluster)
		s.add(retainedBytes, float64(u.VolumeBytes), u.Cluster)
		s.add(unrecorded, float64(u.Unrecorded), u.Cluster)
	}
}
