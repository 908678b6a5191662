package webhook

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	reviewv1 "k8s.io/api/admission/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// install is a configuration that the test owns, as a chart would, and a namespace that it guards.
type install struct {
	*rig.Cluster
	t             *testing.T
	namespace     string
	configuration *rig.Object
	cluster       Cluster
	reviews       atomic.Int64
}

func newInstall(t *testing.T) *install {
	i := &install{Cluster: rig.Shared(t), t: t}
	i.namespace = i.Namespace()
	i.configuration = i.Create(rig.Ref("admissionregistration.k8s.io/v1", configurations.Kind, "", i.namespace))
	i.cluster = Cluster{Client: must(kube.NewClient(i.Config, kube.ClientOptions{})), Log: quiet}
	t.Cleanup(i.cluster.Client.Close)
	return i
}

// replica starts a server. Each review gets a connection, and so a handshake, of its own.
func (i *install) replica(options Options, lifetime time.Duration) *Server {
	options.ListenAddress, options.TurnAway = rig.Address(i.t), unavailable
	options.Namespace, options.Configuration = i.namespace, i.configuration.GetName()
	if options.URL == "" {
		options.URL = "https://" + options.ListenAddress
	}
	s := must(Listen(options, i.cluster.Client, quiet))
	if shared, ok := s.keys.source.(*sharedAuthority); ok {
		shared.lifetime = lifetime
	}
	s.Mount(i.cluster, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review reviewv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) == nil {
			i.reviews.Add(1)
			review.Request, review.Response = nil, &reviewv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
			w.Header().Set("Connection", "close")
			_ = json.NewEncoder(w).Encode(review)
		}
	}))
	run(i.t, s)
	return s
}

func (i *install) register(s *Server) *Registrar {
	r := s.Registrar(i.cluster)
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() { r.Run(ctx) })
	i.t.Cleanup(func() { cancel(); wg.Wait() })
	r.Set([]admissionv1.ValidatingWebhook{{
		Name: "test.tidemark.dev", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone),
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"kubernetes.io/metadata.name": i.namespace}},
		Rules: []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.Create},
			Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"}},
		}},
	}})
	rig.Until(i.t, r.Err)
	return r
}

// admitUntil fails on the first admission that does, once one has been reviewed.
func (i *install) admitUntil(what string, done func() bool) {
	i.t.Helper()
	create := func() error {
		_, err := i.TryCreate(rig.ConfigMap(i.namespace, rig.UniqueName("load")))
		return err
	}
	rig.Eventually(i.t, "a first review", func() bool { return create() == nil && i.reviews.Load() > 0 })
	rig.Eventually(i.t, what, func() bool {
		finished := done()
		rig.Must(i.t, create())
		return finished
	})
}

func TestReplicasRotateTheirAuthorityWithNoFailedAdmission(t *testing.T) {
	t.Parallel()
	i := newInstall(t)
	// The replica that answers is not the one that registers.
	follower := i.replica(Options{}, 30*time.Second)
	i.register(i.replica(Options{URL: follower.options.URL}, 30*time.Second))
	rig.Until(t, follower.Problem)
	first, _ := follower.CertificateExpiry()
	i.admitUntil("the first authority to expire", func() bool { return time.Now().After(first.Add(time.Second)) })
}

func TestADeletedSecretIsReplacedWithNoFailedAdmission(t *testing.T) {
	t.Parallel()
	i := newInstall(t)
	s := i.replica(Options{}, time.Minute)
	i.register(s)
	first := s.keys.serving.Load()
	deleteSecret := sync.OnceFunc(func() { i.Delete(rig.Ref("v1", "Secret", i.namespace, SecretName)) })
	i.admitUntil("a new certificate", func() bool {
		deleteSecret()
		return s.keys.serving.Load() != first
	})
}

func TestRenewedFilesOfAnotherAuthorityAreFollowedWithNoFailedAdmission(t *testing.T) {
	t.Parallel()
	i, dir := newInstall(t), t.TempDir()
	writeCertDir(t, dir, newIdentity(time.Now(), time.Hour))
	s := i.replica(Options{CertDir: dir}, 0)
	i.register(s)
	renewed := newIdentity(time.Now(), 2*time.Hour)
	renew := sync.OnceFunc(func() { writeCertDir(t, dir, renewed) })
	i.admitUntil("the renewed certificate", func() bool {
		renew()
		expiry, _ := s.CertificateExpiry()
		return expiry.Equal(renewed.certificate.Leaf.NotAfter)
	})
	if i.Exists(rig.Ref("v1", "Secret", i.namespace, SecretName)) {
		t.Error("a Secret was made although the certificates come from files")
	}
}

func TestAnInjectedBundleIsKept(t *testing.T) {
	t.Parallel()
	i, dir, id := newInstall(t), t.TempDir(), newIdentity(time.Now(), time.Hour)
	writeCertDir(t, dir, identity{certificate: id.certificate})
	i.register(i.replica(Options{CertDir: dir}, 0))
	key := kube.Key{Name: i.configuration.GetName()}
	var stored admissionv1.ValidatingWebhookConfiguration
	rig.Must(t, i.cluster.Client.Read(t.Context(), configurations, key, &stored))
	stored.Webhooks[0].ClientConfig.CABundle, stored.Webhooks[0].Rules = id.authorities, nil
	rig.Must(t, i.cluster.Client.Update(t.Context(), configurations, key, stored, nil))
	rig.Eventually(t, "the rules to be repaired", func() bool {
		stored.Webhooks = nil
		rig.Must(t, i.cluster.Client.Read(t.Context(), configurations, key, &stored))
		return len(stored.Webhooks[0].Rules) == 1
	})
	if !bytes.Equal(stored.Webhooks[0].ClientConfig.CABundle, id.authorities) {
		t.Error("the injected bundle was overwritten")
	}
}

func TestOnlyTheDaemonsOwnConfigurationIsRecreated(t *testing.T) {
	t.Parallel()
	i := newInstall(t)
	r := i.register(i.replica(Options{}, time.Hour))
	i.Delete(i.configuration)
	rig.Until(t, func() error {
		if err := r.Err(); err == nil || !strings.Contains(err.Error(), "reinstall the chart") {
			return fmt.Errorf("the registrar says: %w", err)
		}
		return nil
	})
	if i.Exists(i.configuration) {
		t.Error("the chart's configuration came back")
	}

	i.configuration.SetName("")
	i.register(i.replica(Options{}, time.Hour))
	i.configuration.SetName(DefaultConfiguration)
	i.Delete(i.configuration)
	rig.Eventually(t, "the daemon's configuration to come back", func() bool { return i.Exists(i.configuration) })
}
