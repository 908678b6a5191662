package collector

func (s subject) undo(state *State) {
	for _, u := range state.Undo {
		s := s.cluster(u.Cluster)
		s.add("undo_bin_bytes", float64(u.BinBytes), "What the records in the bin take of binSize. 0 on a standby.")
		s.add("undo_retained_volumes", float64(u.Volumes), "Volumes that are retained so that their claim can be restored. 0 on a standby.")
		s.add("undo_retained_bytes", float64(u.VolumeBytes), "The capacity of the retained volumes.")
		s.add("undo_unrecorded_total", float64(u.Unrecorded), "Deletions that cannot be taken back, for lack of room in the bin or of a right.")
	}
}
