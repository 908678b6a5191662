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

	"github.com/tidemark/tidemark/collector"
	"github.com/tidemark/tidemark/reconcile/ttl"
)

// Input is what the page shows.
type Input struct {
	collector.State
	ShowNames bool
	// Upcoming visits each tracked object.
	Upcoming func(visit func(ttl.Expiry))
}

var (
	//go:embed page.html
	markup string
	//go:embed page.css
	style string
)

var document = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"cell":   func(label string, count int) cell { return cell{label, count} },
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
func Serve(w http.ResponseWriter, state Input) {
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
