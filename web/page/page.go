// Package page renders the status page: one document with no outside asset, which needs its script only to refresh in place.
package page

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/tidemark/tidemark/collector"
	"github.com/tidemark/tidemark/reconcile/ttl"
)

// Input is what the page shows.
type Input struct {
	collector.State
	ShowNames bool
	// Filter narrows the page, and All lifts the limit on its lists. Both are from the URL.
	Filter string
	All    bool
	// Upcoming visits each tracked object.
	Upcoming func(visit func(ttl.Expiry))
}

func (s Input) rows() int {
	if s.All {
		return maxAll
	}
	return maxNext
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
		"cell":   func(label string, count int) cell { return cell{label, count} },
		"style":  func() template.CSS { return template.CSS(style) },
		"script": func() template.JS { return template.JS(script) },
		"clock":  func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") },
		"number": number[int],
		"total":  number[uint64],
	}).Parse(markup + storageMarkup))
})

// policy allows the page's own style and script and nothing else, as a second guard behind escaping.
var policy = sync.OnceValue(func() string {
	source := func(text string) string {
		digest := sha256.Sum256([]byte(text))
		return "'sha256-" + base64.StdEncoding.EncodeToString(digest[:]) + "'"
	}
	return "default-src 'none'; img-src data:; base-uri 'none'; form-action 'self'; connect-src 'self'; " +
		"style-src " + source(style) + "; script-src " + source(script)
})

// Serve answers with the page.
func Serve(w http.ResponseWriter, state Input) {
	if state.Filter = strings.TrimSpace(state.Filter); len(state.Filter) > maxFilter {
		http.Error(w, "The filter is longer than any name; give a namespace, a name or LABEL=VALUE.", http.StatusBadRequest)
		return
	}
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
