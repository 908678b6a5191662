package collector

var (
	sweepDeleted    = perCluster("sweep_deleted_objects_total", "Objects that the server reported as deleted. A request that fails halfway reports none.", "rule")
	sweepRounds     = perCluster("sweep_rounds_total", "Rounds that ended in success or failure. One failed namespace makes a failure, and so does a missing kind.", "rule", "result")
	sweepDuration   = perCluster("sweep_duration_seconds", "How long the last round took.", "rule")
	sweepInvalid    = perCluster("sweep_invalid_objects", "Objects that the last round kept because no label dates them.", "rule")
	sweepHalted     = perCluster("sweep_halted", "1 while the sweep is halted, because a change made too many objects due.", "rule")
	externalItems   = perCluster("external_items", "Items in the last listing, less those deleted since.", "rule")
	externalOrphans = perCluster("external_orphans", "Items whose owner is gone, and that wait for their grace period, a retry or the end of a halt.", "rule")
	externalHeld    = perCluster("external_held_items", "Items kept because an object of their owner's name has another UID.", "rule")
	externalFailing = perCluster("external_failing_items", "Items that are refused or cannot be found or deleted, and owners that cannot be ensured.", "rule")
	externalHalted  = perCluster("external_halted", "1 while the brake or the root's marker stops all deletion.", "rule")
	externalDeleted = perCluster("external_deleted_total", "Items deleted.", "rule")
	externalRounds  = perCluster("external_rounds_total", "Rounds that ended in success or failure. One that halts is a success.", "rule", "result")
)

func (s *scrape) sweeps() {
	for _, w := range s.Sweeps {
		s.add(sweepDeleted, float64(w.Deleted), w.Cluster, w.Rule)
		s.add(sweepRounds, float64(w.Rounds), w.Cluster, w.Rule, "success")
		s.add(sweepRounds, float64(w.FailedRounds), w.Cluster, w.Rule, "failure")
		s.add(sweepDuration, w.Seconds, w.Cluster, w.Rule)
		s.add(sweepInvalid, float64(w.Invalid), w.Cluster, w.Rule)
		s.flag(sweepHalted, w.Halted, w.Cluster, w.Rule)
	}
}

func (s *scrape) externals() {
	for _, e := range s.Externals {
		s.add(externalItems, float64(e.Items), e.Cluster, e.Rule)
		s.add(externalOrphans, float64(e.Orphans), e.Cluster, e.Rule)
		s.add(externalHeld, float64(e.Held), e.Cluster, e.Rule)
		s.add(externalFailing, float64(e.Failing), e.Cluster, e.Rule)
		s.flag(externalHalted, e.Halted != "", e.Cluster, e.Rule)
		s.add(externalDeleted, float64(e.Deleted), e.Cluster, e.Rule)
		s.add(externalRounds, float64(e.Rounds), e.Cluster, e.Rule, "success")
		s.add(externalRounds, float64(e.FailedRounds), e.Cluster, e.Rule, "failure")
	}
}
