package fleet

import (
	"encoding/base64"
	"encoding/binary"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"k8s.io/client-go/util/cert"

	"github.com/tidemark/tidemark/test/rig"
)

// asKubectlWritesIt has its users last.
const asKubectlWritesIt = `apiVersion: v1
clusters:
- cluster:
    server: https://127.0.0.1:1
  name: eu
contexts:
- context:
    cluster: eu
    user: admin
  name: admin@eu
current-context: admin@eu
kind: Config
users:
- name: admin
  user:
    token: hunter2
`

func load(t *testing.T, content string) *kubeconfig {
	k := &kubeconfig{}
	k.reload(rig.WriteFile(t, filepath.Join(t.TempDir(), "eu.yaml"), content))
	return k
}

func edited(old, replacement string) string {
	return strings.Replace(asKubectlWritesIt, old, replacement, 1)
}

func TestAKubeconfigIsReadHoweverItWasSaved(t *testing.T) {
	windows := "\uFEFF" + strings.ReplaceAll(asKubectlWritesIt, "\n", "\r\n")
	powerShell, err := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(windows)))
	rig.Must(t, err)
	const json = `{"clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:1"}}],
	"users": [{"name": "u", "user": {"token": "hunter2"}}], "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}]}`
	for name, content := range map[string]string{
		"by kubectl":             asKubectlWritesIt,
		"by Notepad":             windows,
		"by PowerShell":          string(powerShell),
		"by a template":          "---\n# eu\n" + asKubectlWritesIt + "---\n",
		"as JSON":                json,
		"with no context chosen": edited("current-context: admin@eu", `current-context: ""`),
		"with a broken other":    edited("contexts:\n", "contexts:\n- {name: other, context: {cluster: absent, user: absent}}\n"),
	} {
		if k := load(t, content); k.err != nil || k.config.Host != "https://127.0.0.1:1" || k.config.BearerToken != "hunter2" {
			t.Errorf("saved %s: %v", name, k.err)
		}
	}
}

func TestAKubeconfigThatCannotWorkIsRefusedWithItsCause(t *testing.T) {
	halfWritten, _, _ := strings.Cut(asKubectlWritesIt, "users:")
	const server = "    server:"
	for content, want := range map[string]string{
		halfWritten:                   `names the user "admin"`,
		edited("hunter2", "REDACTED"): "masked",
		edited(server, "    certificate-authority-data: DATA+OMITTED\n"+server):                     "masked",
		edited(server, "    certificate-authority: absent.crt\n"+server):                            "absent.crt",
		edited("current-context: admin@eu", "current-context: us"):                                  `"us" is not among its contexts`,
		edited("cluster: eu", "cluster: us"):                                                        "no cluster with a server",
		edited("current-context: admin@eu", "- {name: other, context: {cluster: eu, user: admin}}"): "2 contexts and no current-context",
		edited("token: hunter2", "auth-provider: {name: oidc}"):                                     "oidc",
		base64.StdEncoding.EncodeToString([]byte(asKubectlWritesIt)):                                "not a kubeconfig",
	} {
		if k := load(t, content); k.config != nil || !strings.Contains(k.err.Error(), want) || strings.Contains(k.err.Error(), "hunter2") {
			t.Errorf("%s\ngot %v, want an error with %q", content, k.err, want)
		}
	}
}

func TestTheFilesThatAKubeconfigNamesAreFollowed(t *testing.T) {
	dir := t.TempDir()
	write := func(name, content string) string { return rig.WriteFile(t, filepath.Join(dir, name), content) }
	path := write("eu.yaml", strings.NewReplacer(
		"token: hunter2", "tokenFile: eu/token", "    server:", "    certificate-authority: eu/ca.crt\n    server:").Replace(asKubectlWritesIt))
	authority := func() string {
		certificate, _, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
		rig.Must(t, err)
		return string(certificate)
	}
	first, second := authority(), authority()
	var k kubeconfig
	for _, step := range []struct{ token, authority string }{{"a", first}, {"b", first}, {"b", second}} {
		write("eu/token", step.token)
		write("eu/ca.crt", step.authority)
		k.reload(path)
		rig.Must(t, k.err)
		if k.config.BearerToken != step.token || string(k.config.CAData) != step.authority {
			t.Fatalf("the token is %q, want %q, or the authority is stale", k.config.BearerToken, step.token)
		}
		before := k.config
		if k.reload(path); k.config != before {
			t.Error("files that have not changed gave new credentials")
		}
	}
}
