package page

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/state"
)

const (
	maxFilter   = 400
	listTimeout = 5 * time.Second
)

// listing keeps the page's readers to one request at a time on each API server.
var listing sync.Mutex

// filter narrows the page to a namespace, a team or some text. The zero value leaves everything.
type filter struct {
	Text string
	// team is set if the text selects namespaces by their labels, and problem says why it may lack some.
	team    map[[2]string]bool
	problem string
	// names is true if a part of an object's name may match. Otherwise only all of it does, so that none can be guessed.
	names bool
}

func newFilter(ctx context.Context, text string, in Input) filter {
	f := filter{Text: strings.TrimSpace(text), names: in.ShowNames}
	if !strings.Contains(text, "=") {
		return f
	}
	selector, err := labels.Parse(text)
	if err != nil {
		f.problem = fmt.Sprintf("It is no label selector such as team=data: %v", err)
		return f
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	listing.Lock()
	defer listing.Unlock()
	if f.team, err = in.Objects.Namespaces(ctx, selector); err != nil {
		f.problem = fmt.Sprintf("A filter by label takes a list of the namespaces: %v. One by a namespace's name does not.", err)
	}
	return f
}

// has reports whether any of some texts that the page shows has the filter's in it.
func (f filter) has(texts ...string) bool {
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, f.Text) })
}

func (f filter) namespace(cluster, name string) bool {
	return name != "" && (name == f.Text || f.team[[2]string{cluster, name}]) || f.names && f.has(name)
}

func (f filter) object(id state.ID, kind string, key kube.Key) bool {
	namespace, name, both := strings.Cut(f.Text, "/")
	return f.has(id.Cluster, id.Rule, kind) || f.namespace(id.Cluster, key.Namespace) ||
		kind == kube.Namespaces.Kind && f.namespace(id.Cluster, key.Name) ||
		f.Text == key.Name || f.names && f.has(key.Name) || both && namespace == key.Namespace && name == key.Name
}
