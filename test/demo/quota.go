package main

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/test/rig"
)

func init() {
	register(scene{order: 20, name: "quota", title: "A quota holds under a race, and says when room returns", prepare: prepareQuota, play: playQuota})
}

const gpuQuota = `
apiVersion: tidemark.dev/v1alpha1
kind: GlobalCustomQuota
metadata: {name: research-gpus}
spec:
  limit: "16"
  namespaceSelectors: [{matchLabels: {tenant: research}}]
  sources: [{kind: Pod, resource: requests.nvidia.com/gpu}]`

var researchTeams = []string{"vision", "speech"}

// serveQuotas installs the CRDs and turns the webhook on, unless another scene has.
func (s *stage) serveQuotas() {
	const drain = "--webhook.drain=0s"
	if slices.Contains(s.flags, drain) {
		return
	}
	s.cluster.ApplyFiles("deploy/crds/*.yaml")
	address := rig.Address(s)
	s.flags = append(s.flags, "--webhook.listen-address="+address, "--webhook.url=https://"+address, drain)
}

func prepareQuota(s *stage) {
	for _, team := range researchTeams {
		s.cluster.Label(rig.Ref("v1", "Namespace", "", s.namespace(team)), "tenant", "research")
	}
	s.serveQuotas()
	s.configure("ttl", `
- name: notebooks
  apiVersion: v1
  kind: Pod
  namespaces: [vision, speech]
  selector: app=notebook
  since: creation
  after: 2h`)
}

func playQuota(s *stage) {
	c := s.cluster
	pod := func(namespace, name, app string, gpus int) *rig.Object {
		return rig.Parse(s, "{apiVersion: v1, kind: Pod, metadata: {namespace: %s, name: %s, labels: {app: %s}}, "+
			"spec: {containers: [{name: main, image: example.org/train, resources: {limits: {nvidia.com/gpu: %d}}}]}}", namespace, name, app, gpus)
	}
	waitUsed := func(quota *rig.Object, used string) {
		c.WaitFor(quota, used+" used", func(o *rig.Object) bool {
			return rig.IsTrue(o, "Ready") && rig.Field(o, "status", "usage", "used") == used && rig.Field(o, "status", "usage", "reserved") == "0"
		})
	}

	s.say("Two teams share 16 GPUs:")
	s.show(gpuQuota)
	quota := c.Apply(gpuQuota)
	waitUsed(quota, "0")
	c.Create(pod("vision", "notebook", "notebook", 4))

	s.say("A notebook takes 4, and expires in two hours. Then 40 Pods of 2 GPUs each race for the other 12.")
	var admitted, refused atomic.Int64
	var winner atomic.Pointer[rig.Object]
	var race sync.WaitGroup
	for i := range 40 {
		race.Go(func() {
			switch created, err := c.TryCreate(pod(researchTeams[i%2], fmt.Sprintf("train-%d", i), "train", 2)); {
			case err == nil:
				admitted.Add(1)
				winner.Store(created)
			case apierrors.IsForbidden(err):
				refused.Add(1)
			}
		})
	}
	race.Wait()
	s.show(fmt.Sprintf("%d admitted, %d refused", admitted.Load(), refused.Load()))
	if admitted.Load() != 6 || refused.Load() != 34 {
		s.Fatalf("exactly 6 should have been admitted, and the others refused")
	}
	waitUsed(quota, "16")
	c.WaitFor(quota, "a forecast", func(o *rig.Object) bool { return rig.Field(o, "status", "forecast", "total") == "4" })
	s.kubectl("get", "globalcustomquotas", "-o", "wide").OK()

	s.say("A denial gives the figures, and says when expiry will make room:")
	_, err := c.TryCreate(pod("speech", "late", "train", 2))
	if !apierrors.IsForbidden(err) {
		s.Fatalf("one more Pod got %v", err)
	}
	_, denial, _ := strings.Cut(err.Error(), "denied the request: ")
	s.show(denial)
	s.tidemark("explain", "pod/notebook", "-n", "vision")

	s.say("A Pod that finishes frees its share, and the next one gets in.")
	c.SetStatus(winner.Load(), "phase: Succeeded")
	waitUsed(quota, "14")
	c.Create(pod("speech", "late", "train", 2))
	waitUsed(quota, "16")
	s.metrics("tidemark_quota_used", "tidemark_quota_expiring", "tidemark_quota_admissions_total")
}
