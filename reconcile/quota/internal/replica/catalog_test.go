package replica

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
	"github.com/tidemark/tidemark/test/kubetest"
)

func TestAListKeepsEveryQuotaInForceAndNoneTwice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := kubetest.New(t, spec.CustomQuotas, spec.GlobalCustomQuotas, spec.Ledgers)
		home, _ := cluster.New(server.Config(), cluster.Options{})
		r := New(home, Options{})
		c := r.Catalog
		store := func(name, uid string) {
			server.Put(spec.GlobalCustomQuotas, "{metadata: {name: %s, uid: %s}, spec: {limit: 1, sources: [{kind: Pod, op: count}]}}", name, uid)
		}
		expect := func(want string) {
			t.Helper()
			time.Sleep(5 * time.Second)
			var uids []string
			for _, q := range c.Set().All() {
				uids = append(uids, string(q.UID))
			}
			if got := fmt.Sprint(uids); got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
		go r.Run(t.Context())
		expect("[]")
		store("a", "a1")
		store("b", "b1")
		expect("[a1 b1]")

		server.Hook(func(context.Context, kubetest.Request) int { return http.StatusGone })
		server.CutWatches()
		server.Delete(spec.GlobalCustomQuotas, "", "a")
		server.Delete(spec.GlobalCustomQuotas, "", "b")
		store("a", "a2")
		expect("[a1 b1]")
		server.Hook(nil)
		expect("[a2]")
	})
}
