package ttl

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
)

func TestALargeNamespaceThatKeepsFailingIsNotWrittenAtEachRetry(t *testing.T) {
	t.Parallel()
	for _, verb := range []string{"get", "delete"} {
		withArchive(t, func(a archiving) {
			a.Put(kube.Namespaces, "{metadata: {name: a}}")
			for i := range 4 {
				a.Put(things, "{metadata: {namespace: a, name: x%d}, data: %s}", i, strings.Repeat("x", 256<<10))
			}
			writes := func() (n int) {
				for _, request := range a.Requests("list", things.Name) {
					if request.Content {
						n++
					}
				}
				return n
			}
			// Each attempt reads the Namespace twice. The second read follows the contents.
			a.on(verb, kube.Namespaces, func() int {
				if verb == "get" && a.Count(verb, kube.Namespaces.Name)%2 == 1 {
					return 0
				}
				return http.StatusForbidden
			})
			a.load(previews)
			pass(90 * time.Second)
			if a.holds(0); writes() != 2 {
				t.Errorf("%s: 1 MiB was written %d times in 30 s", verb, writes())
			}
			a.Hook(nil)
			pass(time.Minute)
			a.holds(5)
		})
	}
}
