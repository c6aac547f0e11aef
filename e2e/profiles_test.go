package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// answering serves the same JSON for every request. HOST in it stands for the server's address.
func answering(body string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, strings.ReplaceAll(body, "HOST", r.Host))
	})
}

// builtinCase sets up a provider's server and login, and returns a configuration and variables.
// Where a provider has default files, it logs in by them, so that it searches as far as it can.
type builtinCase struct {
	providers []tools.Tool
	setUp     func(l lab) (config string, env []string)
}

func awsByDefaultFiles(l lab) (string, []string) {
	l.Write(l.Home+"/.aws/credentials", "[default]\naws_access_key_id = FILE\naws_secret_access_key = dummy\n")
	return rig.Moto(l.startMock(&stsMock{})).Provider("us-west-1", "max_retries = 1") + callerIdentity, nil
}

var builtinCases = map[string]builtinCase{
	"azuread": {[]tools.Tool{tools.AzureAD}, func(l lab) (string, []string) {
		token := "e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"oid": "dummy", "tid": "dummy"}`)) + ".dummy"
		server := httptest.NewTLSServer(answering(`{"name": "mock", "resourceManager": "https://HOST", "microsoftGraphResourceId": "https://HOST",
  "authentication": {"loginEndpoint": "https://HOST", "tenant": "common", "identityProvider": "AAD", "audiences": ["https://HOST"]},
  "access_token": "` + token + `", "token_type": "Bearer", "expires_in": 3600}`))
		l.Cleanup(server.Close)
		l.Write(l.Home+"/ca.pem", certificatePEM(server.Certificate().Raw))
		const id = "00000000-0000-0000-0000-000000000000"
		return `data "azuread_client_config" "me" {}`, []string{
			"SSL_CERT_FILE=" + l.Home + "/ca.pem", "ARM_METADATA_HOSTNAME=" + server.Listener.Addr().String(),
			"ARM_CLIENT_ID=" + id, "ARM_TENANT_ID=" + id, "ARM_CLIENT_SECRET=dummy",
		}
	}},
	"google": {[]tools.Tool{tools.Google}, func(l lab) (string, []string) {
		url := l.startMock(answering(`{"access_token": "dummy", "token_type": "Bearer", "expires_in": 3600, "name": "network"}`))
		login, err := json.Marshal(map[string]string{"type": "authorized_user", "client_id": "dummy", "client_secret": "dummy", "refresh_token": "dummy", "token_uri": url})
		l.Check(err)
		l.Write(l.Home+"/.config/gcloud/application_default_credentials.json", string(login))
		return fmt.Sprintf(`
provider "google" {
  project                 = "dummy"
  compute_custom_endpoint = "%s/compute/v1/"
}
data "google_compute_network" "n" { name = "network" }`, url), []string{"GCE_METADATA_HOST=127.0.0.1:9"}
	}},
	"grafana": {[]tools.Tool{tools.Grafana}, func(l lab) (string, []string) {
		return `data "grafana_folders" "all" {}`, []string{"GRAFANA_URL=" + l.startMock(answering("[]")), "GRAFANA_AUTH=dummy"}
	}},
	"keycloak": {[]tools.Tool{tools.Keycloak}, func(l lab) (string, []string) {
		url := l.startMock(answering(`{"access_token": "dummy", "token_type": "Bearer", "systemInfo": {"version": "26.0.0"}, "realm": "r"}`))
		return `data "keycloak_realm" "r" { realm = "r" }`, []string{"KEYCLOAK_URL=" + url, "KEYCLOAK_CLIENT_ID=dummy", "KEYCLOAK_CLIENT_SECRET=dummy"}
	}},
	"kubernetes": {[]tools.Tool{tools.Kubernetes}, func(l lab) (string, []string) {
		l.writeKubeconfig(fmt.Sprintf("server: %q, insecure-skip-tls-verify: true", l.startClusterMock().URL), "token: dummy")
		return "data \"kubernetes_config_map_v1\" \"me\" {\nmetadata { name = \"me\" }\n}", []string{"KUBE_CONFIG_PATH=~/.kube/config"}
	}},
	"vault": {[]tools.Tool{tools.Vault}, func(l lab) (string, []string) {
		l.Write(l.Home+"/.vault-token", "dummy")
		return `data "vault_auth_backends" "all" {}`, []string{"VAULT_ADDR=" + l.startVault()}
	}},
	"those with no login": {[]tools.Tool{tools.Null, tools.Random, tools.Time, tools.TLS}, func(lab) (string, []string) {
		return `
resource "null_resource" "a" {}
resource "random_pet" "a" {}
resource "time_static" "a" {}
resource "tls_private_key" "a" { algorithm = "ED25519" }`, nil
	}},
}

func TestEachBuiltInProfileThatSharesHoldsAllThatItsProviderReads(t *testing.T) {
	t.Parallel()
	cases := maps.Clone(builtinCases)
	cases["aws"] = builtinCase{[]tools.Tool{aws()}, awsByDefaultFiles} // its version depends on a flag
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, c.providers...)
			config, env := c.setUp(l)
			w := l.NewWorkspace(l.Tool(tools.Terraform), rig.Files{"main.tf": rig.Require(c.providers...) + config}).With(env...)
			w.Must("init")
			report := audit(w, "plan").Succeed().Stdout
			for _, line := range []string{"Files that the key does not hold: none", "It is shared already, and its key holds all that it read."} {
				if found := regexp.MustCompile(line).FindAllString(report, -1); len(found) != len(c.providers) {
					t.Fatalf("want %q for each provider in:\n%s", line, report)
				}
			}
		})
	}
}
