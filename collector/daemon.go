package collector

var (
	leader         = perProcess("leader", "1 if this replica deletes and settles, 0 on a standby. Absent with --node.")
	reloaded       = perProcess("config_last_reload_successful", "0 if the config file was refused and an older one is in force.")
	droppedLines   = perProcess("log_dropped_lines_total", "Lines that were lost because nothing was reading the log.")
	skew           = perCluster("clock_skew_seconds", "How far this machine's clock is provably ahead of the API server's; negative when behind.")
	stateAvailable = perProcess("state_available", "1 if this process can use the ConfigMap that holds pauses and halts.")
	paused         = perProcess("paused", "1 while any rule is paused.")
	rulePaused     = perCluster("rule_paused", "1 while the rule is paused, alone or with all others.", "rule")
	ruleReady      = perCluster("rule_ready", "1 if the rule can do its work. The log, the page and the report give the cause of a 0.", "rule")
	ruleErrors     = perCluster("errors_total", "Failed steps of the rule.", "rule", "reason")
	clusters       = perProcess("clusters", "Clusters or kcp workspaces that are served, up or not.")
	fleetProblems  = perProcess("fleet_problems", "Faults that may keep a cluster out of the fleet, such as an unreadable kubeconfig.")
	clusterUp      = perCluster("cluster_up", "1 if the cluster answers and accepts the credentials. It is asked every 5 s.")
)

func (s *scrape) daemon() {
	// A process on a node leads nothing, and must not hide a missing leader.
	if s.Node == "" {
		s.flag(leader, s.Leader)
	}
	s.flag(reloaded, s.ConfigProblem == "")
	s.add(droppedLines, float64(s.DroppedLogLines))
	s.flag(stateAvailable, s.Stops.Available)
	s.flag(paused, len(s.Stops.Pauses) > 0)
	for cluster, ahead := range s.Skew {
		s.add(skew, ahead.Seconds(), cluster)
	}
	for _, r := range s.Rules {
		s.flag(ruleReady, r.Ready, r.Cluster, r.Rule)
		s.flag(rulePaused, s.Stops.Paused(r.Rule), r.Cluster, r.Rule)
		for reason, count := range r.Errors {
			s.add(ruleErrors, float64(count), r.Cluster, r.Rule, reason)
		}
	}
	// Standbys and the Pods of a DaemonSet would count the leader's clusters again.
	if s.Leader && s.Node == "" {
		s.add(clusters, float64(len(s.Fleet.Clusters)))
		s.add(fleetProblems, float64(len(s.Fleet.Problems)))
		for _, cluster := range s.Fleet.Clusters {
			s.flag(clusterUp, cluster.Up, cluster.Name)
		}
	}
}
