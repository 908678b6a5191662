package daemon

type sweeps struct {
	idle
	daemon *Daemon
}

func newSweeps(d *Daemon) *sweeps { return &sweeps{daemon: d} }
