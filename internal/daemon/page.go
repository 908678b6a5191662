package daemon

import (
	"net/http"
	"time"

	"github.com/prometheus/common/version"

	"github.com/tidemark/tidemark/internal/lease"
	"github.com/tidemark/tidemark/internal/web/page"
)

// PageOptions are the settings of the page at /.
type PageOptions struct {
	ShowNames bool
}

func (d *Daemon) page(w http.ResponseWriter, _ *http.Request) {
	page.Serve(w, d.pageState())
}

func (d *Daemon) pageState() page.State {
	snapshot := d.snapshot()
	return page.State{
		Now: time.Now(), Version: version.Version, ShowNames: d.options.Page.ShowNames,
		Leader: snapshot.Leader, Lease: d.options.Namespace + "/" + lease.Name(d.options.Fleet.Shard),
		Node: d.options.Node, DryRun: d.options.DryRun, ReloadFailed: !snapshot.ReloadSuccessful,
		Health: snapshot.Rules, TTL: d.ttl.snapshot(), Upcoming: d.ttl.upcoming,
		Sweeps: d.sweeps.snapshot(), Externals: d.externals.snapshot(), Quotas: d.quotas.statuses(),
		Fleet: d.clusters.fleet.Snapshot(),
	}
}
