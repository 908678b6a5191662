// Package admit answers admission reviews. It runs on every replica.
package admit

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/catalog"
	"github.com/tidemark/tidemark/reconcile/quota/internal/hooks"
	"github.com/tidemark/tidemark/reconcile/quota/internal/ledgers"
	"github.com/tidemark/tidemark/reconcile/quota/internal/members"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spelling"
)

// Handler decides the reviews of one cluster.
type Handler struct {
	Home     *cluster.Cluster
	Catalog  *catalog.Catalog
	Ledgers  *ledgers.Ledgers
	Members  *members.Members
	Spelling *spelling.Checker
	// Namespace holds the ledgers of global quotas.
	Namespace string
	// FailOpen allows a request that cannot be decided.
	FailOpen bool

	Counters Counters
	plurals  memo[schema.GroupVersionResource, schema.GroupVersionKind]
}

// pace is how long a review may take.
type pace struct {
	// wait is how long it waits for room that is about to be free.
	wait time.Duration
	// deadline leaves time to give room back and to answer before the API server gives up.
	deadline time.Duration
}

var (
	enforcing = pace{wait: 5 * time.Second, deadline: (hooks.EnforceTimeout - 3) * time.Second}
	advising  = pace{wait: 500 * time.Millisecond, deadline: (hooks.ShortTimeout - 1) * time.Second}
)

// malformedError is a review that no API server would send.
type malformedError struct{ error }

func malformed(format string, args ...any) error { return malformedError{fmt.Errorf(format, args...)} }

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	started, lane := time.Now(), laneOf(r)
	leave, err := lane.enter(r)
	if err != nil {
		h.Counters.observe(Failed, time.Since(started))
		TurnAway(w, r, h.FailOpen, err)
		return
	}
	defer leave()
	body, err := readBody(w, r)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		http.Error(w, fmt.Sprintf("A review may have at most %d bytes.", maxReviewBytes), http.StatusRequestEntityTooLarge)
		return
	}
	var request *admissionv1.AdmissionRequest
	if err == nil {
		request, err = decodeReview(body)
	}
	var response *admissionv1.AdmissionResponse
	if err == nil {
		response, err = h.answer(r.Context(), hooks.RoleOf(r.PathValue("hook")), request, lane, started)
	}
	if err != nil {
		http.Error(w, "This is not a valid admission.k8s.io/v1 AdmissionReview: "+err.Error(), http.StatusBadRequest)
		return
	}
	respond(w, request.UID, response)
}

func decodeReview(body []byte) (*admissionv1.AdmissionRequest, error) {
	var review admissionv1.AdmissionReview
	switch {
	case kube.Unmarshal(body, &review) != nil:
		// The decoder's own message may quote the body.
		return nil, errors.New("its JSON is broken or has a field of the wrong type")
	case review.APIVersion != admissionv1.SchemeGroupVersion.String() || review.Request == nil:
		return nil, errors.New("it has another apiVersion, or no request")
	case !isIdentifier(string(review.Request.UID)):
		return nil, errors.New("request.uid is missing or is no UID")
	}
	return review.Request, nil
}

// answer decides a review. Its error means that the review is malformed.
func (h *Handler) answer(ctx context.Context, role hooks.Role, request *admissionv1.AdmissionRequest, lane lane, started time.Time) (*admissionv1.AdmissionResponse, error) {
	pace := advising
	if role == hooks.Enforce || role == hooks.Probe || role == hooks.Validate {
		pace = enforcing
	}
	ctx, cancel := context.WithDeadline(ctx, started.Add(pace.deadline))
	defer cancel()

	switch role {
	case hooks.Validate:
		return h.validate(ctx, request)
	case hooks.Probe:
		if err := h.awaitQuotas(ctx); err != nil {
			return undecided(err), nil
		}
		return refuse(forbidden(hooks.ProbeAnswer)), nil
	case hooks.Enforce, hooks.Advise, hooks.Release:
	default:
		return nil, errors.New("its URL names no webhook of this version")
	}

	r := &review{Handler: h, role: role, request: request, lane: lane, wait: started.Add(pace.wait)}
	response := &admissionv1.AdmissionResponse{Allowed: true}
	err := r.decide(ctx, response)
	if _, bad := errors.AsType[malformedError](err); bad {
		return nil, err
	}
	result := Allowed
	switch refusal, refused := errors.AsType[refusal](err); {
	case refused && !r.advisory:
		result, response = Denied, refuse(refusal.Status)
	case err == nil && len(response.AuditAnnotations) > 0:
		result = Exceeded
	case err == nil:
	case role != hooks.Enforce || r.advisory:
		result = Failed
	case h.FailOpen:
		result, response.Warnings = Failed, append(response.Warnings, unchecked(err))
	default:
		result, response = Failed, undecided(err)
	}
	if role != hooks.Release && !r.duplicated {
		h.Counters.observe(result, time.Since(started))
	}
	return response, nil
}

func (h *Handler) awaitQuotas(ctx context.Context) error {
	select {
	case <-h.Catalog.Synced():
	case <-ctx.Done():
	}
	// A review that has run out of time must not blame quotas that are there.
	if !h.Catalog.Listed() {
		return errors.New("the daemon has not been able to list the quotas")
	}
	return nil
}

// refusal is a decision against a request, as opposed to a failure to decide.
type refusal struct{ metav1.Status }

func (r refusal) Error() string { return r.Message }

func refuse(status metav1.Status) *admissionv1.AdmissionResponse {
	return &admissionv1.AdmissionResponse{Result: &status}
}

func forbidden(message string) metav1.Status {
	return metav1.Status{Status: metav1.StatusFailure, Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden, Message: message}
}
