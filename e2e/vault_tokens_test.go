package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// vaultSecret is a resource for which the provider takes "permission denied" to mean that it is gone.
const vaultSecret = `
resource "vault_generic_secret" "s" {
  path      = "secret/s"
  data_json = jsonencode({ password = "dummy" })
}`

// vaultAdmin uses a real Vault's API with the root token.
type vaultAdmin struct {
	lab
	url string
}

func (v vaultAdmin) call(method, path, body string) []byte {
	v.Helper()
	request, err := http.NewRequest(method, v.url+"/v1/"+path, strings.NewReader(body))
	v.Check(err)
	request.Header.Set("X-Vault-Token", "dummy")
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	v.Check(err)
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	v.Check(err)
	if response.StatusCode >= http.StatusBadRequest {
		v.Fatalf("%s %s: %s", method, path, answer)
	}
	return answer
}

// tokens returns the accessors of all live tokens but the root token.
func (v vaultAdmin) tokens() []string {
	v.Helper()
	var root struct{ Data struct{ Accessor string } }
	var all struct{ Data struct{ Keys []string } }
	v.Check(json.Unmarshal(v.call(http.MethodGet, "auth/token/lookup-self", ""), &root))
	v.Check(json.Unmarshal(v.call("LIST", "auth/token/accessors", ""), &all))
	return slices.DeleteFunc(all.Data.Keys, func(accessor string) bool { return accessor == root.Data.Accessor })
}

func (v vaultAdmin) revokeTokens() {
	v.Helper()
	for _, accessor := range v.tokens() {
		v.call(http.MethodPost, "auth/token/revoke-accessor", fmt.Sprintf(`{"accessor": %q}`, accessor))
	}
}

// checkSecretOutlivesTokens runs a plan and a refresh, each after loseToken has run the same command and ended its token.
// Each has a turn of its own, or the plan would get rid of the dead token before the refresh met it.
func (l lab) checkSecretOutlivesTokens(w rig.Workspace, loseToken func(command ...string)) {
	l.Helper()
	plan, refresh := []string{"plan", "-detailed-exitcode"}, []string{"apply", "-refresh-only", "-auto-approve"}
	loseToken(plan...)
	if result := w.Go(plan...).Wait(); result.Code != 0 {
		l.Errorf("want no changes, but %v", result)
	}

	loseToken(refresh...)
	before := l.Canonical(l.Read(w.Path("terraform.tfstate")))
	contains(l.t, before, "vault_generic_secret")
	w.Must(refresh...)
	same(l.t, "state", l.Canonical(l.Read(w.Path("terraform.tfstate"))), before)
}

func TestARevokedVaultTokenLosesNoSecret(t *testing.T) {
	t.Parallel()
	for _, cli := range oneOf(t, clis) {
		t.Run(cli.String(), func(t *testing.T) {
			l := newLab(t, tools.Vault)
			vault, d := vaultAdmin{l, l.startVault()}, l.OnDemand()
			w := l.NewWorkspace(l.Tool(cli), rig.Files{"main.tf": rig.Require(tools.Vault) + vaultSecret}).Shimmed(d).With("VAULT_ADDR="+vault.url, "VAULT_TOKEN=dummy")
			w.Must("init")
			w.Must("apply", "-auto-approve")
			l.checkSecretOutlivesTokens(w, func(command ...string) {
				w.Must(command...)
				differ(t, "warm backends", len(d.Configured()), 0)
				differ(t, "child tokens", len(vault.tokens()), 0)
				vault.revokeTokens()
			})
		})
	}
}

func TestAnExpiredVaultLoginLosesNoSecret(t *testing.T) {
	t.Parallel()
	for _, cli := range oneOf(t, clis) {
		t.Run(cli.String(), func(t *testing.T) {
			l := newLab(t, tools.Vault)
			vault := vaultAdmin{l, l.startVault()}
			vault.call(http.MethodPost, "sys/auth/userpass", `{"type": "userpass"}`)
			vault.call(http.MethodPost, "sys/policies/acl/all", `{"policy": "path \"*\" { capabilities = [\"create\", \"read\", \"update\"] }"}`)
			loginsLast := func(life string) {
				vault.call(http.MethodPost, "auth/userpass/users/u", fmt.Sprintf(`{"password": "dummy", "token_policies": "all", "token_ttl": %q}`, life))
			}
			_, w := l.bothWays(cli, rig.Require(tools.Vault)+fmt.Sprintf(`
provider "vault" {
  address = %q
  auth_login_userpass {
    username = "u"
    password = "dummy"
  }
}`, vault.url)+vaultSecret)
			loginsLast("1h")
			w.Must("apply", "-auto-approve")

			// Only the login that is meant to expire is short, so that a slow machine has few chances to outlast one.
			l.checkSecretOutlivesTokens(w, func(command ...string) {
				lasting := vault.tokens()
				loginsLast("5s")
				w.Must(command...)
				loginsLast("1h")
				l.Await("the short login expires", func() bool {
					return !slices.ContainsFunc(vault.tokens(), func(accessor string) bool { return !slices.Contains(lasting, accessor) })
				})
			})
		})
	}
}
