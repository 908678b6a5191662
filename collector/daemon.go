package collector

func (s subject) daemon(state *State) {
	// A process on a node leads nothing, and must not hide a missing leader.
	if state.Node == "" {
		s.flag("leader", state.Leader, "1 if this replica deletes and settles, 0 on a standby. Absent with --node.")
	}
	s.flag("config_last_reload_successful", state.ConfigProblem == "", "0 if the config file was refused and an older one is in force.")
	s.add("log_dropped_lines_total", float64(state.DroppedLogLines), "Lines that were lost because nothing was reading the log.")
	s.flag("state_available", state.Stops.Available, "1 if this process can use the ConfigMap that holds pauses and halts.")
	s.flag("paused", len(state.Stops.Pauses) > 0, "1 while any rule is paused.")
	for cluster, ahead := range state.Skew {
		s.cluster(cluster).add("clock_skew_seconds", ahead.Seconds(),
			"How far this machine's clock is provably ahead of the API server's; negative when behind.")
	}
	for _, r := range state.Rules {
		s := s.rule(r.ID)
		s.flag("rule_ready", r.Ready, "1 if the rule can do its work. The log, the page and the report give the cause of a 0.")
		s.flag("rule_paused", state.Stops.Paused(r.Rule), "1 while the rule is paused, alone or with all others.")
		addBy(s, "errors_total", "reason", r.Errors, "Failed steps of the rule.")
	}
	// Standbys and the Pods of a DaemonSet would count the leader's clusters again.
	if fleet := state.Fleet; state.Leader && state.Node == "" {
		s.add("clusters", float64(len(fleet.Clusters)), "Clusters or kcp workspaces that are served, up or not.")
		s.add("fleet_problems", float64(len(fleet.Problems)), "Faults that may keep a cluster out of the fleet, such as an unreadable kubeconfig.")
		for _, c := range fleet.Clusters {
			s.cluster(c.Name).flag("cluster_up", c.Up, "1 if the cluster answers and accepts the credentials. It is asked every 5 s.")
		}
	}
}
