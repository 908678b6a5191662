package leader

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/shared"
	"github.com/tidemark/tidemark/reconcile/quota/internal/amount"
	"github.com/tidemark/tidemark/reconcile/quota/internal/ledger"
	"github.com/tidemark/tidemark/reconcile/quota/internal/replica"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
	"github.com/tidemark/tidemark/reconcile/quota/internal/usage"
)

// statusClaims are listed in status, and exportedClaims exported by a quota that asks for it.
const statusClaims, exportedClaims = 10, 1000

// forecastSteps are the ranks of the deadlines that a forecast shows, besides the last.
var forecastSteps = []int{0, 1, 2, 3, 7, 15, 63, 255}

// summary is what status says about single objects. It never changes.
type summary struct {
	taken    bool
	notUntil time.Time
	// deadlines is the revision of the deadlines that the forecast was made from.
	deadlines uint64
	// ripens is when the forecast is out of date because more can be reclaimed, or zero.
	ripens     time.Time
	claims     []v1alpha1.Claim
	namespaces []v1alpha1.NamespaceUsage
	forecast   *v1alpha1.Forecast
	unreadable int
	// fault describes one of the unreadable objects.
	fault string
	// hint says why nothing is counted, if that looks like a mistake.
	hint string
}

const noNamespaces = "Its selectors match no namespace"

func summarise(view *usage.View, member *replica.Member, ledger kube.Key) *summary {
	started := time.Now()
	s, limit, keep := &summary{taken: true, deadlines: member.Revision()}, view.Quota.Limit, statusClaims
	if view.Quota.PerClaim {
		keep = exportedClaims
	}
	var largest []usage.Claim
	expiring := map[int64]amount.Amount{}
	for claim := range view.Claims {
		if claim.Fault != "" {
			s.unreadable++
			if fault := fmt.Sprintf("%s %s: %s", claim.Resource.Kind, claim.Key, claim.Fault); s.fault == "" || fault < s.fault {
				s.fault = fault
			}
		}
		if claim.Amount.IsZero() {
			continue
		}
		largest = shared.Ranked(largest, claim, keep, compareClaims)
		if at, expires := member.Deadline(claim.Resource, claim.Key); expires {
			second := at.Add(time.Second - time.Nanosecond).Unix()
			expiring[second] = amount.Add(expiring[second], claim.Amount)
		}
	}
	for _, claim := range largest {
		s.claims = append(s.claims, v1alpha1.Claim{
			APIVersion: claim.Resource.APIVersion(), Kind: claim.Resource.Kind,
			Namespace: claim.Key.Namespace, Name: claim.Key.Name, Usage: amount.Like(claim.Amount, limit),
		})
	}
	if view.Quota.Global() {
		for name, used := range view.ByNamespace() {
			s.namespaces = shared.Ranked(s.namespaces, v1alpha1.NamespaceUsage{Name: name, Group: view.Group, Used: used}, statusRanks, LargestFirst)
		}
	}
	if len(largest) == 0 && view.CoversNothing() {
		s.hint = noNamespaces
	} else if path := view.FruitlessPath(); path != "" {
		s.hint = "The path " + path + " has found nothing in any object; check its spelling"
	}
	s.forecast = forecast(expiring, limit)
	if reclaimer := member.Reclaimer(); reclaimer != nil {
		stock, next, _ := survey(view, reclaimer, ledger, member.Now())
		if s.ripens = next; len(stock.Candidates) > 0 || !next.IsZero() {
			s.forecast = cmp.Or(s.forecast, &v1alpha1.Forecast{Steps: []v1alpha1.ForecastStep{}})
			_, available := stock.Reclaimable()
			s.forecast.Reclaimable = new(amount.Like(available, limit))
		}
	}
	s.notUntil = time.Now().Add(max(statusEvery, shared.Rest(time.Since(started))))
	return s
}

func compareClaims(a, b usage.Claim) int {
	return cmp.Or(amount.Compare(b.Amount, a.Amount),
		cmp.Compare(a.Key.Namespace, b.Key.Namespace), cmp.Compare(a.Key.Name, b.Key.Name), cmp.Compare(a.Resource.Kind, b.Resource.Kind))
}

// forecast condenses the usage that expires in each Unix second.
func forecast(expiring map[int64]amount.Amount, limit amount.Amount) *v1alpha1.Forecast {
	if len(expiring) == 0 {
		return nil
	}
	var f v1alpha1.Forecast
	for rank, second := range slices.Sorted(maps.Keys(expiring)) {
		f.Total = amount.Like(amount.Add(f.Total, expiring[second]), limit)
		if rank == len(expiring)-1 || slices.Contains(forecastSteps, rank) {
			f.Steps = append(f.Steps, v1alpha1.ForecastStep{At: metav1.Unix(second, 0), Freed: f.Total})
		}
	}
	return &f
}

const statusRanks = 10

func fullestFirst(a, b *accountState) int {
	x, y := &a.ledger.Status, &b.ledger.Status
	return cmp.Or(amount.CompareShares(y.Used, y.Limit, x.Used, x.Limit), byName(a, b))
}

func byName(a, b *accountState) int {
	return cmp.Or(cmp.Compare(a.path, b.path), cmp.Compare(a.Group, b.Group))
}

func LargestFirst(a, b v1alpha1.NamespaceUsage) int {
	return cmp.Or(amount.Compare(b.Used, a.Used), cmp.Compare(a.Workspace, b.Workspace), cmp.Compare(a.Name, b.Name))
}

// rank fills in the fullest groups and the largest namespaces, and returns the fullest account, or nil if there is none.
func rank(status *v1alpha1.QuotaStatus, q *quota, counted []*accountState) *accountState {
	var fullest []*accountState
	for _, s := range counted {
		fullest = shared.Ranked(fullest, s, statusRanks, fullestFirst)
		for _, namespace := range s.summary.Load().namespaces {
			namespace.Workspace, namespace.Used = s.path, amount.Like(namespace.Used, q.Limit)
			status.Namespaces = shared.Ranked(status.Namespaces, namespace, statusRanks, LargestFirst)
		}
	}
	if len(fullest) == 0 {
		return nil
	}
	for _, s := range fullest {
		if figures := ledger.Usage(&s.ledger.Status); s.Partition != (spec.Partition{}) {
			status.Groups = append(status.Groups, v1alpha1.GroupUsage{
				Name: s.Group, Workspace: s.path, Limit: s.ledger.Status.Limit.DeepCopy(), Used: figures.Used, Reserved: figures.Reserved,
			})
		}
	}
	return fullest[0]
}
