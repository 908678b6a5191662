package kube

import (
	"context"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var accessReviews = Resource{Group: "authorization.k8s.io", Version: "v1", Name: "selfsubjectaccessreviews", Kind: "SelfSubjectAccessReview"}

// Allowed asks whether our own credentials may use verb on resource in a namespace, or in all of them.
func (c *Client) Allowed(ctx context.Context, verb string, resource Resource, namespace string) (bool, error) {
	review := authorizationv1.SelfSubjectAccessReview{
		TypeMeta: metav1.TypeMeta{APIVersion: accessReviews.APIVersion(), Kind: accessReviews.Kind},
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: verb, Group: resource.Group, Resource: resource.Name, Namespace: namespace,
		}},
	}
	err := c.Create(ctx, accessReviews, Key{}, review, &review)
	return review.Status.Allowed, err
}
