package deletion

import (
	"cmp"
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/kube"
)

// Target is what one request removes: an Object, a Collection, or something Outside.
type Target interface {
	// place is where the API server is asked. It refuses a target that could take more than is meant.
	place() (group string, _ kube.Key, _ error)
	remove(ctx context.Context, client *kube.Client) (count uint64, err error)
}

// Object is one object as it was last seen. The server refuses the DELETE with a conflict if it has changed.
type Object struct {
	Resource        kube.Resource
	Key             kube.Key
	UID             types.UID
	ResourceVersion string
	Propagation     metav1.DeletionPropagation
}

func (o Object) place() (group string, key kube.Key, err error) {
	if o.UID == "" || o.ResourceVersion == "" {
		err = fmt.Errorf("refusing to delete %s %s without its UID and resourceVersion", o.Resource, o.Key)
	}
	return o.Resource.Group, o.Key, err
}

func (o Object) remove(ctx context.Context, client *kube.Client) (uint64, error) {
	return one(client.Delete(ctx, o.Resource, o.Key, metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: &o.UID, ResourceVersion: &o.ResourceVersion},
		PropagationPolicy: new(cmp.Or(o.Propagation, metav1.DeletePropagationBackground)),
	}))
}

// Collection is whatever a query selects. It takes one turn of the delete rate, however many objects that are.
type Collection struct {
	Resource kube.Resource
	// Query must have a selector. Its PageSize, if set, is the most objects that the request deletes.
	Query              kube.Query
	GracePeriodSeconds *int64
	// Deleted is called for each object that the server names as deleted.
	Deleted func()
}

func (c Collection) place() (group string, key kube.Key, err error) {
	if c.Query.LabelSelector == "" && c.Query.FieldSelector == "" {
		err = fmt.Errorf("refusing to delete %s without a selector", c.Resource)
	}
	return c.Resource.Group, kube.Key{Workspace: c.Query.Workspace, Namespace: c.Query.Namespace}, err
}

func (c Collection) remove(ctx context.Context, client *kube.Client) (count uint64, err error) {
	options := metav1.DeleteOptions{GracePeriodSeconds: c.GracePeriodSeconds, PropagationPolicy: new(metav1.DeletePropagationBackground)}
	err = client.DeleteCollection(ctx, c.Resource, c.Query, options, func() {
		count++
		c.Deleted()
	})
	return count, err
}

// Outside removes something that is not in the cluster.
type Outside func(context.Context) error

func (Outside) place() (string, kube.Key, error) { return "", kube.Key{}, nil }

func (o Outside) remove(ctx context.Context, _ *kube.Client) (uint64, error) { return one(o(ctx)) }

func one(err error) (uint64, error) {
	if err != nil {
		return 0, err
	}
	return 1, nil
}
