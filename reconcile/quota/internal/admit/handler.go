// Package admit answers admission reviews. It runs on every replica.
package admit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/histogram"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/hooks"
	"github.com/tidemark/tidemark/reconcile/quota/internal/replica"
)

type Handler struct {
	*replica.Replica
	mu        sync.Mutex
	decisions map[decision]uint64
	durations map[Result]*histogram.Counts
	failedAt  time.Time
}

func New(r *replica.Replica) *Handler {
	durations := map[Result]*histogram.Counts{Allowed: {}, Denied: {}, Exceeded: {}, Failed: {}}
	return &Handler{Replica: r, decisions: map[decision]uint64{}, durations: durations}
}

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

func malformed(why string) error { return malformedError{errors.New(why)} }

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	started := time.Now()
	lane, leave, err := enter(r)
	if err != nil {
		h.observe(Failed, time.Since(started))
		TurnAway(w, r, h.FailOpen, err)
		return
	}
	defer leave()
	body, err := readBody(w, r)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		http.Error(w, fmt.Sprintf("A review may have at most %d bytes.", maxReviewBytes), http.StatusRequestEntityTooLarge)
		return
	}
	review := &review{Handler: h, role: hooks.RoleOf(r.PathValue("hook")), lane: lane}
	if err == nil {
		review.request, err = decodeReview(body)
	}
	var response *admissionv1.AdmissionResponse
	if err == nil {
		response, err = review.answer(r.Context(), started)
	}
	if err != nil {
		http.Error(w, "This is not a valid admission.k8s.io/v1 AdmissionReview: "+err.Error(), http.StatusBadRequest)
		return
	}
	respond(w, review.request.UID, response)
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
func (r *review) answer(ctx context.Context, started time.Time) (*admissionv1.AdmissionResponse, error) {
	pace := enforcing
	if r.role == hooks.Advise || r.role == hooks.Release {
		pace = advising
	}
	ctx, cancel := context.WithDeadline(ctx, started.Add(pace.deadline))
	defer cancel()

	switch r.role {
	case hooks.Validate:
		return r.validate(ctx, r.request)
	case hooks.Probe:
		if err := r.awaitQuotas(ctx); err != nil {
			return undecided(err), nil
		}
		return refuse(forbidden(hooks.ProbeAnswer)), nil
	case hooks.Enforce, hooks.Advise, hooks.Release:
		r.wait = started.Add(pace.wait)
	default:
		return nil, errors.New("its URL names no webhook of this version")
	}
	err := r.decide(ctx)
	response := &r.response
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
	case r.role != hooks.Enforce || r.advisory:
		result = Failed
	case r.FailOpen:
		result, response.Warnings = Failed, append(response.Warnings, unchecked(err))
	default:
		result, response = Failed, undecided(err)
	}
	if r.role != hooks.Release && !r.duplicated {
		r.observe(result, time.Since(started))
	}
	return response, nil
}

func (h *Handler) awaitQuotas(ctx context.Context) error {
	select {
	case <-h.Catalog.Synced:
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

// An API server writes the review's UID first, so it is within the first headBytes.
const headBytes = 512

var reviewUID = regexp.MustCompile(`"request":\s*\{\s*"uid":\s*"([\w-]+)"`)

// undecided refuses a request in the words of a full quota. On a 503, Tekton would fail the run for good.
func undecided(cause error) *admissionv1.AdmissionResponse {
	return refuse(forbidden(waitForRoom + "no room is given while quotas could not be checked; try again: " + cause.Error()))
}

func unchecked(cause error) string { return "quotas were not checked: " + cause.Error() }

// TurnAway answers a review that cannot be looked at, without holding its body in memory.
func TurnAway(w http.ResponseWriter, r *http.Request, failOpen bool, cause error) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(readWithin)) // Only a test's recorder has no deadlines.
	head, _ := io.ReadAll(io.LimitReader(r.Body, headBytes))
	_, _ = io.CopyN(io.Discard, r.Body, maxReviewBytes)
	switch uid := reviewUID.FindSubmatch(head); {
	case uid == nil || hooks.RoleOf(r.PathValue("hook")) != hooks.Enforce:
		http.Error(w, cause.Error(), http.StatusServiceUnavailable) // The webhook's failure policy decides.
	case failOpen:
		respond(w, types.UID(uid[1]), &admissionv1.AdmissionResponse{Allowed: true, Warnings: []string{unchecked(cause)}})
	default:
		respond(w, types.UID(uid[1]), undecided(cause))
	}
}

func respond(w http.ResponseWriter, uid types.UID, response *admissionv1.AdmissionResponse) {
	response.UID = uid
	w.Header().Set("Content-Type", "application/json")
	// If the API server has gone, the room that was reserved comes back at expiry.
	_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{ //nolint:errchkjson // See above.
		TypeMeta: metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "AdmissionReview"},
		Response: response,
	})
}
