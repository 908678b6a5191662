package admit

import (
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/reconcile/quota/internal/hooks"
)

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
