package e2e

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// apiServer is a real Kubernetes API server, whose administrator has the token "dummy".
type apiServer struct {
	url string
	ask func(method, path, body string) (code int, answer string)
}

func (l lab) startAPIServer() apiServer {
	store, peer, address := "http://"+l.FreeAddress(), "http://"+l.FreeAddress(), l.FreeAddress()
	l.Start(exec.Command(l.Tool(tools.Etcd), "--data-dir", l.NewDir("etcd"), "--listen-client-urls", store, "--advertise-client-urls", store,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer))
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	l.Check(err)
	l.Write(l.Home+"/key", string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	l.Write(l.Home+"/tokens", "dummy,test,test,system:masters")
	host, port, _ := net.SplitHostPort(address)
	server := l.Start(exec.Command(l.Tool(tools.APIServer), "--etcd-servers", store, "--bind-address", host, "--advertise-address", host, "--secure-port", port,
		"--endpoint-reconciler-type=none", "--cert-dir", l.NewDir("certs"), "--token-auth-file", l.Home+"/tokens", "--service-cluster-ip-range=10.0.0.0/24",
		"--service-account-issuer=test", "--service-account-key-file", l.Home+"/key", "--service-account-signing-key-file", l.Home+"/key"))

	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	ask := func(method, path, body string) (int, string) {
		request, err := http.NewRequest(method, "https://"+address+path, strings.NewReader(body))
		l.Check(err)
		request.Header = http.Header{"Authorization": {"Bearer dummy"}, "Content-Type": {"application/yaml"}}
		response, err := client.Do(request)
		if err != nil {
			return 0, server.Output()
		}
		defer func() { _ = response.Body.Close() }()
		answer, _ := io.ReadAll(response.Body)
		return response.StatusCode, string(answer)
	}
	l.Await("the API server is there", func() bool {
		code, _ := ask(http.MethodGet, "/api/v1/namespaces/default", "")
		return code == http.StatusOK || !server.Running()
	})
	return apiServer{"https://" + address, ask}
}

// check has the server check a Deployment.
func (s apiServer) check(manifest string) (code int, answer string) {
	return s.ask(http.MethodPost, "/apis/apps/v1/namespaces/default/deployments?dryRun=All&fieldValidation=Strict", manifest)
}

func TestTheAPIServerAcceptsTheManifests(t *testing.T) {
	l := newLab(t)
	check, deployment := l.startAPIServer().check, l.Read("../deploy/deployment.yaml")

	// Crossplane makes a Deployment of the template, and fills in the labels and the image.
	var config struct {
		Spec struct {
			DeploymentTemplate struct {
				Spec struct {
					Template struct{ Spec json.RawMessage }
				}
			}
		}
	}
	l.Check(yaml.Unmarshal([]byte(l.Read("../deploy/runtime-config.yaml")), &config))
	pod := strings.Replace(string(config.Spec.DeploymentTemplate.Spec.Template.Spec), `"name":"package-runtime"`, `"name":"package-runtime","image":"provider"`, 1)
	rendered := fmt.Sprintf(`{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "provider"},
  "spec": {"selector": {"matchLabels": {"a": "b"}}, "template": {"metadata": {"labels": {"a": "b"}}, "spec": %s}}}`, pod)

	for _, manifest := range []string{deployment, rendered} {
		code, answer := check(manifest)
		same(t, answer, code, http.StatusCreated)
		_, answer = check(strings.Replace(manifest, "volumeMounts", "volumeMount", 1))
		contains(t, answer, "unknown field")
	}
}
