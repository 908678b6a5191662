package external_test

import (
	"context"
	"fmt"
	"log"
	"sync"
	"time"

	"github.com/tidemark/tidemark/reconcile/external"
)

// queues is a message broker with a queue for each owner.
type queues struct{ byName sync.Map }

func (q *queues) List(_ context.Context, found func(external.Item)) error {
	for name, owner := range q.byName.Range {
		found(external.Item{ID: name.(string), Owner: owner.(external.Owner)})
	}
	return nil
}

func (q *queues) Delete(_ context.Context, item external.Item) error {
	q.byName.Delete(item.ID)
	fmt.Println("deleted", item.ID)
	return nil
}

// tenants stands in for a Kubernetes client.
type tenants []external.Owner

func (tenants) Identity(context.Context) (string, error) { return "the UID of kube-system", nil }

func (t tenants) List(_ context.Context, found func(external.Owner)) error {
	for _, owner := range t {
		found(owner)
	}
	return nil
}

func (t tenants) Get(_ context.Context, namespace, name string) (external.Owner, bool, error) {
	for _, owner := range t {
		if owner.Namespace == namespace && owner.Name == name {
			return owner, true, nil
		}
	}
	return external.Owner{}, false, nil
}

// A controller would call Run in place of Once, and pass what its informer sees
// to OwnerSeen and OwnerDeleted.
func Example() {
	broker := &queues{}
	for _, name := range []string{"blue", "green", "red"} {
		broker.byName.Store("orders-"+name, external.Owner{Name: name})
	}
	cluster := tenants{{Name: "blue"}, {Name: "green"}}

	runner, err := external.NewRunner(broker, cluster, external.Options{Grace: 10 * time.Millisecond})
	if err != nil {
		log.Fatal(err)
	}
	if err := runner.Once(context.Background()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(runner.Status().Items, "queues are left")
	// Output:
	// deleted orders-red
	// 2 queues are left
}
