package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// startClusterMock plays an API server whose every ConfigMap names the user who asked for it.
func (l lab) startClusterMock() *httptest.Server {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		if len(r.TLS.PeerCertificates) > 0 {
			user = r.TLS.PeerCertificates[0].Subject.CommonName
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "me", "namespace": "default"}, "data": {"user": %q}}`, user)
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	server.StartTLS()
	l.Cleanup(server.Close)
	return server
}

// clientCertificate returns a self-signed certificate for a user, and its key.
func (l lab) clientCertificate(user string) (certificate, key string) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	l.Check(err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: user}, NotAfter: time.Now().Add(time.Hour)}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	l.Check(err)
	encoded, err := x509.MarshalPKCS8PrivateKey(private)
	l.Check(err)
	return certificatePEM(signed), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}))
}

// writeKubeconfig puts the contexts last, so that one more can be appended.
func (l lab) writeKubeconfig(cluster, user string) {
	l.Write(l.Home+"/.kube/config", fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: main
clusters:
- {name: main, cluster: {%s}}
users:
- {name: main, user: {%s}}
contexts:
- {name: main, context: {cluster: main, user: main}}
`, cluster, user))
}

func TestAPlanActsAsTheClusterUserWhoIsLoggedInNow(t *testing.T) {
	t.Parallel()
	const version = "client.authentication.k8s.io/v1beta1"
	// DIR stands for the directory that holds the login.
	for name, login := range map[string]struct{ user, block string }{
		"exec in the kubeconfig": {user: "exec: {apiVersion: " + version + ", command: sh, args: [DIR/helper]}"},
		"exec in the block":      {block: "exec {\napi_version = \"" + version + "\"\ncommand = \"sh\"\nargs = [\"DIR/helper\"]\n}"},
		"certificates by path":   {user: "client-certificate: DIR/certificate, client-key: DIR/key"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, tools.Kubernetes)
			server, files := l.startClusterMock(), l.NewWorkspace("", rig.Files{"helper": `cat "${0%/*}/answer"`})
			authority := base64.StdEncoding.EncodeToString([]byte(certificatePEM(server.Certificate().Raw)))
			l.writeKubeconfig(fmt.Sprintf("server: %q, certificate-authority-data: %q", server.URL, authority), strings.ReplaceAll(login.user, "DIR", files.Dir))
			plain, shimmed := l.bothWays(tools.Terraform157, rig.Require(tools.Kubernetes)+`
provider "kubernetes" {
  config_path = "~/.kube/config"
  `+strings.ReplaceAll(login.block, "DIR", files.Dir)+`
}
data "kubernetes_config_map_v1" "me" {
  metadata { name = "me" }
}
output "user" { value = data.kubernetes_config_map_v1.me.data.user }`)

			for _, user := range []string{"alice", "bob"} {
				certificate, key := l.clientCertificate(user)
				files.Put(rig.Files{
					"certificate": certificate, "key": key,
					"answer": fmt.Sprintf(`{"apiVersion": %q, "kind": "ExecCredential", "status": {"token": %q}}`, version, user),
				})
				same(t, "user", plannedOutput(shimmed, "user"), user)
			}
			same(t, "the plain CLI's user", plannedOutput(plain, "user"), "bob")
		})
	}
}

func TestAnApplyMayAddAContextToItsOwnKubeconfig(t *testing.T) {
	server := newLab(t).startAPIServer()
	for i, cli := range oneOf(t, clis) {
		t.Run(cli.String(), func(t *testing.T) {
			l, name := newLab(t, tools.Kubernetes), fmt.Sprint("made-", i)
			l.writeKubeconfig(fmt.Sprintf("server: %q, insecure-skip-tls-verify: true", server.url), "token: dummy")
			_, w := l.bothWays(cli, rig.Require(tools.Kubernetes)+fmt.Sprintf(`
provider "kubernetes" { config_path = "~/.kube/config" }
resource "terraform_data" "context" {
  provisioner "local-exec" {
    command = "echo '- {name: unrelated, context: {cluster: main, user: main}}' >> ~/.kube/config"
  }
}
resource "kubernetes_manifest" "m" {
  depends_on = [terraform_data.context]
  manifest   = { apiVersion = "v1", kind = "ConfigMap", metadata = { name = %q, namespace = "default" } }
}`, name))
			contains(t, w.Must("apply", "-auto-approve").Text(), "2 added")
			contains(t, l.Read(l.Home+"/.kube/config"), "unrelated")
			code, answer := server.ask(http.MethodGet, "/api/v1/namespaces/default/configmaps/"+name, "")
			same(t, answer, code, http.StatusOK)
		})
	}
}
