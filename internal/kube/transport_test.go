package kube

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

func TestNewCredentialsKeepTheGuardAgainstAHungPlugin(t *testing.T) {
	// client-go runs the plugin before it sends anything.
	listener := httptest.NewServer(http.NotFoundHandler())
	defer listener.Close()
	client, err := NewClient(&rest.Config{Host: listener.URL}, ClientOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	hanging := filepath.Join(t.TempDir(), "hanging")
	if err := os.WriteFile(hanging, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	err = client.Renew(&rest.Config{Host: listener.URL, ExecProvider: &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
		Command: "sh", Args: []string{"-c", `while [ -e "$0" ]; do sleep 0.2; done`, hanging},
	}})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if receive(t, inBackground(func() error { return client.Probe(ctx) })) == nil {
		t.Error("the probe worked")
	}
}

func TestAKubeconfigMayUseTheOIDCProvider(t *testing.T) {
	token := "e30." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp": %d}`, time.Now().Add(time.Hour).Unix())) + ".x"
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer listener.Close()
	client, err := NewClient(&rest.Config{Host: listener.URL, AuthProvider: &clientcmdapi.AuthProviderConfig{
		Name: "oidc", Config: map[string]string{"idp-issuer-url": listener.URL, "client-id": "tidemark", "id-token": token},
	}}, ClientOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if err := client.Probe(t.Context()); err != nil {
		t.Error(err)
	}
}
