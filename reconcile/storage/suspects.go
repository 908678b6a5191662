package storage

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	// maxServers is how many API servers' last samples are kept.
	maxServers = 6
	// leastSize stands in for the mean size of a kind whose objects have not been measured.
	leastSize = 1 << 10
)

// suspects ranks kinds by the bytes a second that are probably written to them. Only a review can tell for sure.
type suspects struct {
	// last has a sample of each API server, the latest last.
	last  []Sample
	rates map[schema.GroupResource]float64
}

func (s *suspects) add(now Sample) {
	if i := slices.IndexFunc(s.last, func(old Sample) bool { return old.server == now.server }); i >= 0 {
		s.compare(s.last[i], now)
		s.last = slices.Delete(s.last, i, i+1)
	}
	s.last = slices.DeleteFunc(s.last, func(old Sample) bool { return now.At.Sub(old.At) > history })
	s.last = append(slices.Delete(s.last, 0, max(0, len(s.last)+1-maxServers)), now)
}

func (s *suspects) compare(old, now Sample) {
	rates := map[schema.GroupResource]float64{}
	for resource, u := range now.kinds {
		was := old.kinds[resource]
		var written float64
		if writes := max(u.requests-was.requests, u.changes-was.changes, u.objects-was.objects); writes > 0 {
			written = max(writes*float64(max(leastSize, now.MeanSize(resource))), u.sent-was.sent)
		}
		if rate := smooth(s.rates[resource], written/now.At.Sub(old.At).Seconds()); u.stored && rate >= 1 {
			rates[resource] = rate
		}
	}
	s.rates = rates
}

// ranked returns the kinds that are written to, the most first.
func (s *suspects) ranked() []schema.GroupResource {
	return slices.SortedFunc(maps.Keys(s.rates), func(a, b schema.GroupResource) int {
		return cmp.Or(cmp.Compare(s.rates[b], s.rates[a]), cmp.Compare(a.String(), b.String()))
	})
}

// smooth moves an average towards its latest value.
func smooth(average, latest float64) float64 { return 0.7*average + 0.3*latest }
