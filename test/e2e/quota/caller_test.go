package quota_test

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tidemark/tidemark/test/rig"
)

// caller returns a function that posts a review as the API server would, to the webhook for creates of a resource.
func (in *installation) caller(resource string) func(review string) (status int, answer string, _ error) {
	return in.callerAt(resource, func(url string) string { return url })
}

// callerAt is caller with a change to the registered URL.
func (in *installation) callerAt(resource string, change func(url string) string) func(review string) (status int, answer string, _ error) {
	var configuration admissionv1.ValidatingWebhookConfiguration
	stored := in.Get(rig.Ref("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "", "tidemark"))
	rig.Must(in.t, runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, &configuration))
	hook := configuration.Webhooks[slices.IndexFunc(configuration.Webhooks, func(hook admissionv1.ValidatingWebhook) bool {
		return slices.ContainsFunc(hook.Rules, func(rule admissionv1.RuleWithOperations) bool { return rule.Resources[0] == resource })
	})].ClientConfig
	authorities := x509.NewCertPool()
	authorities.AppendCertsFromPEM(hook.CABundle)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: authorities}, ForceAttemptHTTP2: true}}
	in.t.Cleanup(client.CloseIdleConnections)

	return func(review string) (int, string, error) {
		request, err := http.NewRequestWithContext(in.t.Context(), http.MethodPost, change(*hook.URL), strings.NewReader(review))
		if err != nil {
			return 0, "", err
		}
		response, err := client.Do(request)
		if err != nil {
			return 0, "", err
		}
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		return response.StatusCode, string(answer), err
	}
}
