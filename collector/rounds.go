package collector

func (s subject) sweeps(state *State) {
	for _, w := range state.Sweeps {
		s := s.rule(w.ID)
		s.add("sweep_deleted_objects_total", float64(w.Deleted),
			"Objects that the server reported as deleted. A request that fails halfway reports none.")
		addBy(s, "sweep_rounds_total", "result", outcomes(w.Rounds, w.FailedRounds),
			"Rounds that ended in success or failure. One failed namespace makes a failure, and so does a missing kind.")
		s.add("sweep_duration_seconds", w.Seconds, "How long the last round took.")
		s.add("sweep_invalid_objects", float64(w.Invalid), "Objects that the last round kept because no label dates them.")
		s.flag("sweep_halted", w.Halted, "1 while the sweep is halted, because a change made too many objects due.")
	}
}

func (s subject) externals(state *State) {
	for _, e := range state.Externals {
		s := s.rule(e.ID)
		s.add("external_items", float64(e.Items), "Items in the last listing, less those deleted since.")
		s.add("external_orphans", float64(e.Orphans),
			"Items whose owner is gone, and that wait for their grace period, a retry or the end of a halt.")
		s.add("external_held_items", float64(e.Held), "Items kept because an object of their owner's name has another UID.")
		s.add("external_failing_items", float64(e.Failing),
			"Items that are refused or cannot be found or deleted, and owners that cannot be ensured.")
		s.flag("external_halted", e.Halted != "", "1 while the brake or the root's marker stops all deletion.")
		s.add("external_deleted_total", float64(e.Deleted), "Items deleted.")
		addBy(s, "external_rounds_total", "result", outcomes(e.Rounds, e.FailedRounds),
			"Rounds that ended in success or failure. One that halts is a success.")
	}
}
