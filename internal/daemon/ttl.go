package daemon

type expiry struct {
	idle
	daemon *Daemon
}

func newExpiry(d *Daemon) *expiry { return &expiry{daemon: d} }
