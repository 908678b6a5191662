// Package page renders the status page: one document with no outside asset, which needs its script only to refresh in place.
package page

import (
	"bytes"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"net/http"
	"sync"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidemark/tidemark/collector"
	"github.com/tidemark/tidemark/reconcile/ttl"
)

type Input struct {
	collector.State
	Objects   Objects
	ShowNames bool
}

// Objects are what only the page asks for, since there may be a million.
type Objects interface {
	// Upcoming is as ttl.Engine.Upcoming, and Deleted as ttl.History.Recent.
	Upcoming(visit func(ttl.Expiry))
	Deleted() []ttl.Deleted
	// Namespaces lists those with some labels, each as its cluster and name. They are good even with an error.
	Namespaces(context.Context, labels.Selector) (map[[2]string]bool, error)
}

var (
	//go:embed page.html
	markup string
	//go:embed page.css
	style string
	//go:embed page.js
	script string
)

var document = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"style":  func() template.CSS { return template.CSS(style) },
		"script": func() template.JS { return template.JS(script) },
		"clock":  clock, "number": number, "ago": ago, "until": until,
	}).Parse(markup))
})

// policy allows the page's own style and script and nothing else, as a second guard behind escaping.
var policy = "default-src 'none'; img-src data:; base-uri 'none'; form-action 'self'; connect-src 'self'; " +
	"style-src " + hashSource(style) + "; script-src " + hashSource(script)

func hashSource(text string) string {
	digest := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(digest[:]) + "'"
}

// Serve answers with the page. In the query, q is the filter, and all lengthens the lists.
func Serve(w http.ResponseWriter, r *http.Request, in Input) {
	if len(r.FormValue("q")) > maxFilter {
		http.Error(w, "The filter is longer than any name; give a namespace, a name or LABEL=VALUE.", http.StatusBadRequest)
		return
	}
	var body bytes.Buffer
	if err := document().Execute(&body, newView(in, newFilter(r.Context(), r.FormValue("q"), in), r.FormValue("all") != "")); err != nil {
		http.Error(w, "Cannot render the page; /api/v1/report has its figures: "+err.Error(), http.StatusInternalServerError)
		return
	}
	header := w.Header()
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	_, _ = body.WriteTo(w) // Only a client that has left makes it fail.
}
