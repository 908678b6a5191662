package web

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/collector"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/ttl"
	"github.com/tidemark/tidemark/web/page"
)

type nothing struct{ page.Objects }

func (nothing) Upcoming(func(ttl.Expiry)) {}
func (nothing) Deleted() []ttl.Deleted    { return nil }

func get(options Options, s collector.State, path string) *httptest.ResponseRecorder {
	routes, reply := Routes{State: func() collector.State { return s }, Objects: nothing{}}, httptest.NewRecorder()
	routes.handler(options, slog.New(slog.DiscardHandler)).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, path, nil))
	return reply
}

func TestProfilesAreServedOnlyOnRequest(t *testing.T) {
	for on, want := range map[bool]int{false: http.StatusNotFound, true: http.StatusOK} {
		if got := get(Options{Pprof: on}, collector.State{}, "/debug/pprof/heap").Code; got != want {
			t.Errorf("with --web.pprof=%t the status is %d", on, got)
		}
	}
}

func TestAnErrorNamesItsObjectOnlyOnRequest(t *testing.T) {
	board := health.NewBoard(slog.New(slog.DiscardHandler))
	fault := deletion.Faultf("parent", `cannot tell whether JobSet payroll has ended, so hr/payroll-0 stays: jobsets "payroll" is forbidden`)
	fault.Names = []string{"payroll"}
	board.Add("jobs", false).Report("jobs", fault.About(kube.Key{Namespace: "hr", Name: "payroll-0"}))
	for _, path := range []string{"/", "/api/v1/report"} {
		for _, named := range []bool{false, true} {
			body := get(Options{ShowNames: named}, collector.State{Report: collector.Report{Leader: true, Rules: board.Snapshot("")}}, path).Body.String()
			if strings.Contains(body, "payroll") != named || strings.Contains(body, "hr/") != named || !strings.Contains(body, "is forbidden") {
				t.Errorf("with names %t, %s is %s", named, path, body)
			}
		}
	}
}
