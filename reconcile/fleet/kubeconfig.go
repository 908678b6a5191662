package fleet

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/tidemark/tidemark/internal/document"
)

// maxKubeconfig is the most that a Secret can hold.
const maxKubeconfig = 1 << 20

// kubeconfig is one file of the directory, parsed only when it changes.
type kubeconfig struct {
	// config is the last good reading, or nil; err is what is wrong with the latest.
	config *rest.Config
	err    error

	digest     [sha256.Size]byte
	references []string // the certificate and token files that it names
}

// reload reads path again. After an error config stays, since the file may be half written.
func (k *kubeconfig) reload(path string) {
	content, err := readSmallFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		*k = kubeconfig{}
	}
	if err != nil {
		k.err = err
		return
	}
	digest := digestOf(content, k.references)
	if digest == k.digest && k.err == nil {
		return
	}
	config, err := parseKubeconfig(path, content)
	if err == nil {
		k.references = []string{config.CAFile, config.CertFile, config.KeyFile, config.BearerTokenFile}
		k.references = slices.DeleteFunc(k.references, func(path string) bool { return path == "" })
		digest = digestOf(content, k.references)
		err = inlineCertificates(config)
	}
	if k.err = err; err == nil && digest != k.digest {
		k.config, k.digest = config, digest
	}
}

func digestOf(content []byte, references []string) [sha256.Size]byte {
	for _, path := range references {
		// An unreadable file changes the digest, and parsing then reports it.
		referenced, _ := readSmallFile(path)
		content = append(content, referenced...)
	}
	return sha256.Sum256(content)
}

func readSmallFile(path string) ([]byte, error) {
	content, err := document.ReadFile(path, maxKubeconfig)
	if errors.Is(err, fs.ErrNotExist) {
		// A kubelet may have removed the old files while the links to them were being followed.
		content, err = document.ReadFile(path, maxKubeconfig)
	}
	if len(content) > maxKubeconfig {
		return nil, errors.New("it is larger than 1 MiB, too large for a kubeconfig")
	}
	return content, err
}

// parseKubeconfig uses the file alone. Unlike kubectl, it never falls back on the environment or a Pod's own cluster.
func parseKubeconfig(path string, content []byte) (*rest.Config, error) {
	file, err := clientcmd.Load(content)
	if err != nil {
		// The parser's error may quote the file, and so a credential.
		return nil, errors.New("it is not a kubeconfig; `kubectl config view --kubeconfig` shows where it is malformed")
	}
	if err := chooseContext(file); err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err = cmp.Or(err, clientcmd.ResolveConfigPaths(file, dir)); err != nil {
		return nil, err
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err == nil && config.ExecProvider != nil {
		config.ExecProvider.StdinUnavailable = true
	}
	return config, err
}

// chooseContext settles the current context, and checks that it is whole. client-go would
// take a missing user, as in a file that is half written, for a wish to be anonymous.
func chooseContext(file *clientcmdapi.Config) error {
	if contexts := slices.Collect(maps.Keys(file.Contexts)); file.CurrentContext == "" {
		if len(contexts) != 1 {
			return fmt.Errorf("it has %d contexts and no current-context; it must name one cluster", len(contexts))
		}
		file.CurrentContext = contexts[0]
	}
	context := file.Contexts[file.CurrentContext]
	if context == nil {
		return fmt.Errorf("its current-context %q is not among its contexts", file.CurrentContext)
	}
	cluster, user := file.Clusters[context.Cluster], file.AuthInfos[context.AuthInfo]
	switch {
	case cluster == nil || cluster.Server == "":
		return fmt.Errorf("its context %q names no cluster with a server", file.CurrentContext)
	case user == nil && context.AuthInfo != "":
		return fmt.Errorf("its context %q names the user %q, who is not among its users", file.CurrentContext, context.AuthInfo)
	case isOmitted(cluster.CertificateAuthorityData) || user != nil && (isOmitted(user.ClientKeyData) || user.Token == "REDACTED"):
		return errors.New("its secrets are masked; save it with `kubectl config view --minify --flatten`")
	}
	return nil
}

// isOmitted recognises what `kubectl config view` prints in place of a certificate or key.
func isOmitted(data []byte) bool { return base64.StdEncoding.EncodeToString(data) == "DATA+OMITTED" }

// inlineCertificates reads and checks the files that config names. Left to
// client-go, each would be reloaded by a goroutine that outlives the cluster.
func inlineCertificates(config *rest.Config) error {
	if err := rest.LoadTLSFiles(config); err != nil {
		return err
	}
	config.CAFile, config.CertFile, config.KeyFile = "", "", ""
	_, err := rest.TLSConfigFor(config)
	if err != nil && config.AuthProvider != nil {
		return fmt.Errorf("cannot connect with the auth-provider %s: %w", config.AuthProvider.Name, err)
	}
	return err
}
