package scan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/tidemark/tidemark/internal/kube"
)

const keptFailures = 3

// failedRevisions finds what failed upgrades leave behind. Helm never supersedes those, so the preset does not cover them.
type failedRevisions struct {
	*scanner
	releases map[kube.Key][]revision
}

func (f *failedRevisions) observe(o *kube.Object) {
	if o.Labels["owner"] == "helm" && o.Labels["status"] == "failed" && f.deletable(o) {
		release := kube.Key{Namespace: o.Namespace, Name: o.Labels["name"]}
		f.releases[release] = append(f.releases[release], revision{object: slim(o), retired: o.Created})
	}
}

func (f *failedRevisions) finish() *Finding {
	finding := &Finding{
		ID: "helm-failures", Title: "Failed Helm revisions", Due: &Amount{}, Ages: &Ages{},
		Caution: fmt.Sprintf("The last %d of each release stay, for `helm history`.", keptFailures),
		Rule: []string{
			"apiVersion: v1", "kind: Secret", `selector: "owner=helm,status=failed"`, "after: 0s",
			fmt.Sprintf("keepLast: {count: %d, groupBy: {label: name}}", keptFailures),
		},
	}
	for _, release := range slices.SortedFunc(maps.Keys(f.releases), func(a, b kube.Key) int { return cmp.Compare(a.String(), b.String()) }) {
		failures := f.releases[release]
		slices.SortStableFunc(failures, func(a, b revision) int { return a.retired.Compare(b.retired) })
		for _, r := range failures[:max(0, len(failures)-keptFailures)] {
			finding.addAged(r.object, max(0, f.now.Sub(r.retired)), 0)
		}
	}
	return finding
}
