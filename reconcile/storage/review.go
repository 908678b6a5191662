package storage

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
)

const (
	hookName = "runaway.storage.tidemark.dev"
	// hookTimeout is in seconds. After it the request goes through.
	hookTimeout = 2
	// A review has an object twice, each of up to 3 MiB. maxReviews are read at once.
	maxReviewBytes = 8 << 20
	maxReviews     = 2
)

// hooks returns the webhook that reviews the kinds under suspicion, or none.
func (d *detector) hooks() []registrationv1.ValidatingWebhook {
	if d.episode == nil || len(d.episode.reviewed) == 0 {
		return nil
	}
	hook := registrationv1.ValidatingWebhook{
		Name: hookName, AdmissionReviewVersions: []string{"v1"}, SideEffects: new(registrationv1.SideEffectClassNoneOnDryRun),
		FailurePolicy: new(registrationv1.Ignore), TimeoutSeconds: new(int32(hookTimeout)),
	}
	for _, r := range d.episode.reviewed {
		hook.Rules = append(hook.Rules, registrationv1.RuleWithOperations{
			Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
			Rule: registrationv1.Rule{
				APIGroups: []string{r.Group}, APIVersions: []string{"*"}, Resources: []string{r.Resource, r.Resource + "/status"},
			},
		})
	}
	return []registrationv1.ValidatingWebhook{hook}
}

// Register has the leader's webhook configuration follow the kinds under review, until stop is called.
func (w *Watcher) Register(set func([]registrationv1.ValidatingWebhook)) (stop func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.setHooks = set
	set(w.detector.hooks())
	return func() { w.Register(noRegistrar) }
}

func noRegistrar([]registrationv1.ValidatingWebhook) {}

// Route answers the watcher's own reviews, and passes the others on.
func (w *Watcher) Route(others http.Handler) http.Handler {
	return http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if r.PathValue("hook") != hookName {
			others.ServeHTTP(out, r)
			return
		}
		select {
		case w.reviews <- struct{}{}:
			defer func() { <-w.reviews }()
		case <-r.Context().Done():
			return
		}
		var review admissionv1.AdmissionReview
		if json.NewDecoder(http.MaxBytesReader(out, r.Body, maxReviewBytes)).Decode(&review) != nil || review.Request == nil {
			http.Error(out, "The body is not an AdmissionReview.", http.StatusBadRequest)
			return
		}
		review.Request, review.Response = nil, w.answer(review.Request)
		out.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(out).Encode(review) // Only a caller that has left makes it fail.
	})
}

func (w *Watcher) answer(r *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
	response := &admissionv1.AdmissionResponse{UID: r.UID, Allowed: true}
	if r.DryRun != nil && *r.DryRun || bytes.Equal(r.Object.Raw, r.OldObject.Raw) {
		return response // Nothing is stored.
	}
	resource := schema.GroupResource{Group: r.Resource.Group, Resource: r.Resource.Resource}
	one := write{
		Writer: Writer{User: r.UserInfo.Username, Resource: resource.String(), Namespace: r.Namespace},
		bytes:  int64(len(r.Object.Raw)), creates: r.Operation == admissionv1.Create,
	}
	if resource == kube.Namespaces.GroupResource() {
		one.Namespace = "" // A Namespace's own name is given as its namespace.
	}
	one.deniable = one.creates || !tidies(r.OldObject.Raw, r.Object.Raw)

	w.mu.Lock()
	defer w.mu.Unlock()
	exempts := func(name string) bool { return name == one.User || name == one.Resource || name == r.Kind.Kind }
	one.deniable = one.deniable && w.settings != nil && w.settings.Runaway == config.DenyRunaway &&
		!slices.ContainsFunc(w.settings.Exempt, exempts) && !w.exempt.Match(r.Namespace)
	if runaway := w.detector.review(one); runaway != nil {
		w.denied++
		usage := Status{Size: w.detector.size + w.detector.episode.admitted + one.bytes, Limit: w.detector.limit}.Usage()
		response.Allowed, response.Result = false, &metav1.Status{
			Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden,
			Message: fmt.Sprintf("exceeded quota: %s; %s. Deleting objects, or making them smaller, is allowed", usage, runaway),
		}
	}
	return response
}

// tidies reports whether an update shrinks an object, clears a finalizer, or belongs to its deletion.
func tidies(before, after []byte) bool {
	if len(after) < len(before) {
		return true
	}
	var old, updated metav1.PartialObjectMetadata
	if kube.Unmarshal(before, &old) != nil || kube.Unmarshal(after, &updated) != nil {
		return true
	}
	return old.DeletionTimestamp != nil || len(updated.Finalizers) < len(old.Finalizers)
}
