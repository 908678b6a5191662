package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tidemark/tidemark/internal/shared"
)

// ErrReadOnly is the answer to any write during a dry run.
var ErrReadOnly = errors.New("nothing is written in a dry run")

// ErrStarting means that a first answer is still to come. It is no fault, and gets no log line.
var ErrStarting = errors.New("starting")

// UnreachableError means that a request got no answer. A write may have landed all the same.
type UnreachableError struct {
	Server string
	Err    error
}

func (e *UnreachableError) Error() string {
	return fmt.Sprintf("cannot reach the API server at %s: %v", e.Server, e.Err)
}

func (e *UnreachableError) Unwrap() error { return e.Err }

func IsUnreachable(err error) bool { return errors.As(err, new(*UnreachableError)) }

// IsGone reports whether the API server said that this very object does not exist. A bare 404,
// which a missing kind or a proxy also gives, is not enough.
func IsGone(err error, resource Resource, name string) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || status.ErrStatus.Reason != metav1.StatusReasonNotFound || apierrors.IsUnexpectedServerError(err) {
		return false
	}
	details := status.ErrStatus.Details
	return details != nil && details.Name == name && details.Kind == resource.Name
}

// IsRefused reports whether the server has turned a request down, so that it surely changed nothing.
func IsRefused(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || apierrors.IsTooManyRequests(err) ||
		apierrors.IsBadRequest(err) || apierrors.IsInvalid(err)
}

// IsStoppedByWebhook reports whether admission ended a request, which then changed nothing. Only the text tells: a webhook
// that fails gives the status 500, and one that denies gives any that it likes.
func IsStoppedByWebhook(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || apierrors.IsUnexpectedServerError(err) {
		return false
	}
	message := status.ErrStatus.Message
	return strings.HasPrefix(message, "Internal error occurred: failed calling webhook ") || strings.HasPrefix(message, `admission webhook "`)
}

// webhookSecret finds the secret in the path of one of Tidemark's webhooks, which an API server quotes when a review fails.
var webhookSecret = regexp.MustCompile(`(/admit/[\w.-]+)\.secret-\w+`)

// statusError turns a refusal into the error that apimachinery's predicates understand.
func statusError(response *http.Response) error {
	if response.StatusCode < http.StatusBadRequest {
		return fmt.Errorf("the server redirects to %.200q; name the API server itself in the kubeconfig, or renew the login at its proxy",
			response.Header.Get("Location"))
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	body = webhookSecret.ReplaceAll(body, []byte("$1"))
	retryAfter, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	retryAfter = min(retryAfter, maxRetryAfterSeconds)

	var status metav1.Status
	if json.Unmarshal(body, &status) != nil || status.Status != metav1.StatusFailure {
		text := strings.TrimSpace(string(body[:min(len(body), 200)]))
		return apierrors.NewGenericServerResponse(response.StatusCode, response.Request.Method,
			schema.GroupResource{}, "", text, retryAfter, true)
	}
	if retryAfter > 0 {
		status.Details = cmp.Or(status.Details, &metav1.StatusDetails{})
		status.Details.RetryAfterSeconds = int32(retryAfter)
	}
	return &apierrors.StatusError{ErrStatus: status}
}

// WithHint adds what to do about the refusals that an operator can mend.
func WithHint(err error) error {
	switch {
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w; grant what `tidemark rbac` prints", err)
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("%w; renew the credentials in the kubeconfig", err)
	case apierrors.IsServiceUnavailable(err):
		return fmt.Errorf("%w; check `kubectl get apiservices`", err)
	}
	return err
}

// IsStorageFull reports whether a write failed for etcd's NOSPACE alarm, which the API server passes on only as text.
func IsStorageFull(err error) bool {
	return err != nil && strings.Contains(err.Error(), "database space exceeded")
}

const (
	firstBackoff = 200 * time.Millisecond
	// maxRetryAfterSeconds keeps one wild answer from stopping a cluster's work until a restart.
	maxRetryAfterSeconds = 600
)

// Backoff is the pause after some failures in a row: it doubles up to about limit, and is never
// shorter than a Retry-After in err.
func Backoff(failures int, limit time.Duration, err error) time.Duration {
	pause := min(firstBackoff<<min(max(failures-1, 0), 20), limit)
	return max(wait.Jitter(pause, 0.2), RetryAfter(err))
}

// RetryAfter is how long a refusal asks to wait, or 0.
func RetryAfter(err error) time.Duration {
	seconds, _ := apierrors.SuggestsClientDelay(err)
	return time.Duration(min(seconds, maxRetryAfterSeconds)) * time.Second
}

// Sleep waits, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		shared.Signal(nil).Wait(ctx, time.After(d))
	}
	return ctx.Err() == nil
}
