// Package page renders the status page: one document with no script and no outside asset.
package page

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"net/http"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/outside"
	"github.com/tidemark/tidemark/reconcile/fleet"
	"github.com/tidemark/tidemark/reconcile/quota"
	"github.com/tidemark/tidemark/reconcile/sweep"
	"github.com/tidemark/tidemark/reconcile/ttl"
)

// State is what the page shows.
type State struct {
	Now       time.Time
	Version   string
	ShowNames bool

	Leader       bool
	Lease        string // NAMESPACE/NAME
	Node         string
	DryRun       bool
	ReloadFailed bool

	Health []health.Status
	TTL    ttl.Snapshot
	// Upcoming visits each tracked object.
	Upcoming  func(visit func(ttl.Expiry))
	Sweeps    []sweep.Status
	Externals []outside.Status
	Quotas    []quota.Status
	Fleet     fleet.Snapshot
}

var (
	//go:embed page.html
	markup string
	//go:embed page.css
	style string
)

var document = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"style":  func() template.CSS { return template.CSS(style) },
		"number": number[int],
		"total":  number[uint64],
	}).Parse(markup))
})

// policy allows the page's own style and nothing else, as a second guard behind escaping.
var policy = sync.OnceValue(func() string {
	digest := sha256.Sum256([]byte(style))
	return "default-src 'none'; img-src data:; base-uri 'none'; form-action 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(digest[:]) + "'"
})

// Serve answers with the page.
func Serve(w http.ResponseWriter, state State) {
	var body bytes.Buffer
	if err := document().Execute(&body, newView(state)); err != nil {
		http.Error(w, "Cannot render the page; /api/v1/report has its figures: "+err.Error(), http.StatusInternalServerError)
		return
	}
	header := w.Header()
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Content-Security-Policy", policy())
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	_, _ = body.WriteTo(w) // Only a client that has left makes it fail.
}
