package daemon

import "net/http"

// PageOptions are the settings of the page at /.
type PageOptions struct{}

func (d *Daemon) page(w http.ResponseWriter, r *http.Request) {
	http.Redirect(w, r, "api/v1/report", http.StatusFound)
}
