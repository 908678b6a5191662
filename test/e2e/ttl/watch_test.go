package ttl

import (
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/test/rig"
)

// The brief watch is the one of a mass deletion. Only a real server answers it in protobuf.
func TestABriefWatchSaysWhatAWatchOfMetadataSays(t *testing.T) {
	s := newScene(t)
	s.InstallCRD(rig.CRD{APIVersion: "brief.example.org/v1", Kind: "Memo"})
	client, err := kube.NewClient(s.Config, kube.ClientOptions{})
	rig.Must(t, err)
	defer client.Close()

	for _, resource := range []kube.Resource{
		{Version: "v1", Name: "configmaps", Kind: "ConfigMap", Namespaced: true},
		{Group: "brief.example.org", Version: "v1", Name: "memos", Kind: "Memo", Namespaced: true},
	} {
		o := s.Create(rig.Parse(t, `{apiVersion: %s, kind: %s, metadata: {namespace: %s, name: a, annotations: {note: "<é>"},
			finalizers: [example.org/hold], ownerReferences: [{apiVersion: v1, kind: Pod, name: p, uid: u, controller: true}]}}`,
			resource.APIVersion(), resource.Kind, s.ns))
		from := o.GetResourceVersion()
		s.Label(o, "team", "a")
		s.Delete(o)
		s.Patch(o, "metadata: {finalizers: null}")

		errDone := errors.New("done")
		hear := func(brief bool) (heard []any, writes int) {
			err := client.Watch(t.Context(), resource, kube.Query{Namespace: s.ns, Brief: brief}, from, func() {}, func(change watch.EventType, o *kube.Object) error {
				writes += len(o.Writes())
				heard = append(heard, []any{change, o.Key, o.UID, o.ResourceVersion, o.Generation, o.Created.Unix(), o.Terminating, o.Labels, o.Annotations, o.Owners})
				if change == watch.Deleted {
					return errDone
				}
				return nil
			})
			if !errors.Is(err, errDone) {
				t.Fatalf("the watch of %s ended with %v", resource, err)
			}
			return heard, writes
		}
		want, _ := hear(false)
		if got, writes := hear(true); len(want) < 3 || !reflect.DeepEqual(got, want) || writes > 0 {
			t.Errorf("%s: heard %v with %d entries of managedFields, want %v with none", resource, got, writes, want)
		}
	}
}

func TestABriefWatchSaysWhenItsHistoryIsLost(t *testing.T) {
	s := newScene(t)
	s.InstallCRD(rig.CRD{APIVersion: "lost.example.org/v1", Kind: "Memo"})
	var answered string
	config := rest.CopyConfig(s.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return typeNoter{next, &answered} })
	client, err := kube.NewClient(config, kube.ClientOptions{})
	rig.Must(t, err)
	defer client.Close()

	// The server's cache of a new kind begins long after the first version.
	memos := kube.Resource{Group: "lost.example.org", Version: "v1", Name: "memos", Kind: "Memo", Namespaced: true}
	rig.Until(t, func() error {
		err := client.Watch(t.Context(), memos, kube.Query{Brief: true}, "1", func() {}, func(watch.EventType, *kube.Object) error { return nil })
		if !apierrors.IsResourceExpired(err) || answered != "application/vnd.kubernetes.protobuf;stream=watch" {
			return fmt.Errorf("got %w as %s", err, answered)
		}
		return nil
	})
}

// typeNoter notes the type of the last answer.
type typeNoter struct {
	next http.RoundTripper
	last *string
}

func (n typeNoter) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := n.next.RoundTrip(r)
	if err == nil {
		*n.last = response.Header.Get("Content-Type")
	}
	return response, err
}
