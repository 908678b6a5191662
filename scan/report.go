package scan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/internal/kinds"
)

// Report is the result of a scan. Its lists have the largest first.
type Report struct {
	At        time.Time `json:"at"`
	Namespace string    `json:"namespace,omitempty"`
	Requests  int       `json:"requests"`

	Kinds      []Kind     `json:"kinds"`
	Namespaces []Total    `json:"namespaces"`
	Findings   []*Finding `json:"findings"`
	// Bulk has the kinds that hold much of the bytes, whatever the findings free.
	Bulk []*Finding `json:"bulk,omitempty"`
	// Groups has a total for each value of the namespaces' label By.
	By     string  `json:"by,omitempty"`
	Groups []Total `json:"groups,omitempty"`
	// EtcdBytes is the size of etcd's file, if the API server tells it.
	EtcdBytes int64 `json:"etcdBytes,omitempty"`
	// Forbidden are the kinds that the caller may not list.
	Forbidden []string `json:"forbidden,omitempty"`
	// Gaps say what else was not read, and why.
	Gaps []string `json:"gaps,omitempty"`
}

type Kind struct {
	Resource string `json:"resource"`
	Amount
	// AtLeast says that the server did not tell how many more there are.
	AtLeast bool `json:"atLeast,omitempty"`
	// Read is how many of them the findings rest on.
	Read int `json:"read"`
	// Estimated says that its size rests on samples, or on the API server's figure.
	Estimated bool `json:"estimated,omitempty"`
}

func larger(a, b Amount) int {
	return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(b.Objects, a.Objects))
}

func (s *scanner) report(stale []string) *Report {
	r := &Report{
		At: s.now.UTC().Truncate(time.Second), Namespace: s.Namespace, Requests: s.sent(),
		Kinds: []Kind{}, Namespaces: s.totals(func(name string) string { return name }), Findings: []*Finding{}, EtcdBytes: s.etcdBytes,
	}
	if r.By = s.By; s.By != "" {
		r.Groups = s.totals(func(namespace string) string { return cmp.Or(s.labels[namespace], labelUnknown) })
	}
	var total int64
	for _, k := range s.kinds {
		total += k.amount().Bytes
	}
	for _, k := range s.kinds {
		if k.counted && k.objects > 0 {
			r.Kinds = append(r.Kinds, Kind{k.String(), k.amount(), k.open, k.read, !k.complete || k.is(kinds.Secrets)})
		}
		if apierrors.IsForbidden(k.err) {
			r.Forbidden = append(r.Forbidden, k.String())
		}
		findings := k.findings()
		r.Findings = append(r.Findings, findings...)
		if bulk := k.bulk(findings, total); bulk != nil {
			r.Bulk = append(r.Bulk, bulk)
		}
	}
	slices.SortStableFunc(r.Kinds, func(a, b Kind) int { return larger(a.Amount, b.Amount) })
	slices.SortStableFunc(r.Findings, func(a, b *Finding) int { return larger(a.Amount, b.Amount) })
	slices.SortStableFunc(r.Bulk, func(a, b *Finding) int { return larger(a.Amount, b.Amount) })
	slices.Sort(r.Forbidden)
	r.Gaps = s.gaps(stale)
	return r
}

func (k *kind) findings() (findings []*Finding) {
	for _, f := range k.finders {
		if f.finish != nil {
			f.finish()
		}
		if f.Objects > 0 {
			f.Kind, f.Partial = k.Kind, !k.complete
			findings = append(findings, f.Finding)
		}
	}
	return findings
}

func (s *scanner) gaps(stale []string) (gaps []string) {
	if len(stale) > 0 {
		gaps = append(gaps, fmt.Sprintf("The API group %s does not answer; check `kubectl get apiservices`", strings.Join(stale, ", ")))
	}
	byCause := map[string][]string{}
	for _, k := range s.kinds {
		if k.err == nil || apierrors.IsForbidden(k.err) {
			continue
		}
		name := k.String()
		if k.counted {
			name = fmt.Sprintf("%s (%d read)", name, k.read)
		}
		byCause[k.err.Error()] = append(byCause[k.err.Error()], name)
	}
	for _, cause := range slices.Sorted(maps.Keys(byCause)) {
		gaps = append(gaps, fmt.Sprintf("Not all of %s could be read: %s", some(byCause[cause]), cause))
	}
	if missing := s.unread(kinds.Claims); missing != "" {
		what := "claim or ConfigMap"
		if s.unread(kinds.ConfigMaps) == "" {
			what = "claim"
		}
		gaps = append(gaps, fmt.Sprintf("No %s counts as unused, because not all %s could be read", what, missing))
	}
	return gaps
}

func some(names []string) string {
	const shown = 8
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

// The groups of namespaces without a value of the label. No value can be mistaken for them.
const unlabelled, labelUnknown = "(none)", "(unknown)"

// Total is what was read in a namespace, or in all those with one value of a label.
type Total struct {
	Name string `json:"name"`
	Amount
	// Estimated says that a list did not get through it, or that Secrets are of unknown size or make over a tenth of it.
	Estimated bool `json:"estimated,omitempty"`
	atLeast   bool
}

// totals adds up the namespaces under the names that group gives them.
func (s *scanner) totals(group func(namespace string) string) []Total {
	partial := slices.DeleteFunc(slices.Clone(s.kinds), func(k *kind) bool { return k.complete || !k.counted })
	sums, secrets := map[string]Total{}, map[string]int64{}
	for _, k := range s.kinds {
		for namespace, a := range k.namespaces {
			if namespace == "" {
				continue
			}
			name, missed := group(namespace), slices.ContainsFunc(partial, func(k *kind) bool { return k.missed(namespace) })
			sums[name] = Total{Name: name, Amount: sums[name].plus(a), Estimated: sums[name].Estimated || missed || a.Bytes == 0}
			if k.is(kinds.Secrets) {
				secrets[name] += a.Bytes
			}
		}
	}
	all := []Total{}
	for name, sum := range sums {
		sum.Estimated = sum.Estimated || secrets[name] > sum.Bytes/10
		all = append(all, sum)
	}
	slices.SortFunc(all, func(a, b Total) int { return cmp.Or(larger(a.Amount, b.Amount), cmp.Compare(a.Name, b.Name)) })
	return all
}

// A kind is bulky if it has one in bulkShare of all bytes, and at least leastBulk.
const bulkShare, leastBulk = 4, 1 << 20

// bulk returns a finding if the kind holds much of the bytes, and the rules for its findings would free less than half of it.
// Only a person can tell whether its rule is right.
func (k *kind) bulk(findings []*Finding, total int64) *Finding {
	all, freed := k.amount(), int64(0)
	for _, f := range findings {
		if f.Rule != nil {
			freed += f.Bytes
		}
	}
	if all.Bytes < leastBulk || all.Bytes < total/bulkShare || freed >= all.Bytes/2 {
		return nil
	}
	f := &Finding{
		ID: ruleName("aged-" + k.String()), Title: "Bulk of " + k.String(), Kind: k.Kind, Amount: all, Percent: 100 * all.Bytes / total,
		Examples: []string{}, dryRun: true,
		Caution: "Age does not show that one is unused, and its controller may make it again. Narrow the rule with a selector.",
	}
	aged := []string{"apiVersion: " + k.APIVersion(), "kind: " + k.Kind, "since: creation"}
	switch {
	case k.workload || kinds.HoldsData(k.Group, k.Name):
		f.Caution = "Their age does not show that they can go. A quota bounds them; see docs/quotas.md."
	case k.String() == "events":
		f.Rule, f.Caution = slices.Concat(aged, []string{"after: 1h"}), "The API server removes them after its --event-ttl. Look for what raises so many."
	default:
		f.Rule = slices.Concat(aged, []string{"after: 30d"})
	}
	return f
}
