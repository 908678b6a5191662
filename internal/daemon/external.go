package daemon

type externals struct {
	idle
	daemon *Daemon
}

func newExternals(d *Daemon) *externals { return &externals{daemon: d} }
