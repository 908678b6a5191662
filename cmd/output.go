package cmd

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/term"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/internal/shared"
)

const (
	progressInterval = 250 * time.Millisecond
	eraseLine        = "\r\x1b[K"
)

// warn is for what does not fail the command.
func (p *program) warn(format string, args ...any) {
	fmt.Fprintln(p.stderr, "warning:", plan.Printable(fmt.Sprintf(format, args...)))
}

func writeJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// moment writes a time with its distance from now, or nothing for the zero time.
func moment(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	distance := "in " + plan.Roughly(time.Until(t))
	if time.Until(t) < 0 {
		distance = plan.Roughly(time.Since(t)) + " ago"
	}
	return t.UTC().Format(time.RFC3339) + " (" + distance + ")"
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// showProgress counts objects on a line of a terminal, which stop erases. Elsewhere it prints nothing.
func showProgress(w io.Writer, terminal bool) (seen, stop func()) {
	var count atomic.Int64
	return func() { count.Add(1) }, shared.Start(context.Background(), func(ctx context.Context) {
		if terminal {
			for kube.Sleep(ctx, progressInterval) {
				fmt.Fprintf(w, "%sReading: %d objects", eraseLine, count.Load())
			}
			fmt.Fprint(w, eraseLine)
		}
	})
}
