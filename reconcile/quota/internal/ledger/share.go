package ledger

import (
	"hash/fnv"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/reconcile/quota/internal/amount"
)

// A request that a later admission step rejects holds its room until it expires, and controllers retry.
// So that retries starve nobody else, whoever has reservations may add one only while it would hold no
// more than it leaves: a namespace of what is free, and a controller of its namespace's share.
// Shares only ever delay a request, so they play no part in the invariant, and need not be exact.

// controllerMark ends the part of an ID that names the review.
const controllerMark = "@"

// EntryID returns the ID for a review's entries, which names the controller behind it, if any.
// That is the stored format, which has no field for it.
func EntryID(review types.UID, controller string) types.UID {
	if controller == "" {
		return review
	}
	digest := fnv.New32a()
	_, _ = digest.Write([]byte(controller)) // A hash never fails.
	return review + controllerMark + types.UID(strconv.FormatUint(uint64(digest.Sum32()), 36))
}

// party is a namespace, or a controller in it.
type party struct{ namespace, controller string }

func controllerOf(r *v1alpha1.Reservation) party {
	_, controller, _ := strings.Cut(string(r.ID), controllerMark)
	return party{r.Namespace, controller}
}

// The two things that a reservation takes up.
const (
	ofRoom = iota
	ofBytes
)

type load [2]float64

func (l load) plus(other load) load {
	return load{l[ofRoom] + other[ofRoom], l[ofBytes] + other[ofBytes]}
}

// shares is who holds what of one ledger. Grants count as free, since they can be recalled.
type shares struct {
	capacity, taken load
	held            map[party]load
}

func loadOf(r *v1alpha1.Reservation, room amount.Amount) load {
	return load{room.AsApproximateFloat64(), float64(bytesOf(&r.Change))}
}

// add notes a reservation, and the room that it holds beyond its rivals'.
func (s *shares) add(r *v1alpha1.Reservation, room amount.Amount) {
	more, namespace := loadOf(r, room), party{namespace: r.Namespace}
	s.taken, s.held[namespace] = s.taken.plus(more), s.held[namespace].plus(more)
	if controller := controllerOf(r); controller != namespace {
		s.held[controller] = s.held[controller].plus(more)
	}
}

// allow reports whether a request stays within the shares of its namespace and its controller.
func (s *shares) allow(r *Request, room amount.Amount) bool {
	namespace, controller := party{namespace: r.Entry.Namespace}, controllerOf(&r.Entry)
	for of, more := range loadOf(&r.Entry, room) {
		if more == 0 {
			continue
		}
		left := s.capacity[of] - s.taken[of] - more
		if r.Shared {
			held := s.held[namespace][of]
			if held > 0 && held+more > left {
				return false
			}
			left = (left - held - more) / 2
		}
		if held := s.held[controller][of]; controller != namespace && held > 0 && held+more > left {
			return false
		}
	}
	return true
}
