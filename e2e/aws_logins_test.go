package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// The plain CLI is slow with the AWS provider, so these tests take the right value from the mock instead.

const (
	dummyRole      = "arn:aws:iam::123456789012:role/dummy"
	callerIdentity = `
data "aws_caller_identity" "me" {}
output "user" { value = data.aws_caller_identity.me.user_id }`
)

// signingKey finds the access key in a signed request's header or in a presigned URL.
var signingKey = regexp.MustCompile(`Credential=(\w+)`)

// stsMock plays STS. A caller's user id is its access key.
type stsMock struct {
	mu     sync.Mutex
	issued []string // the access keys that AssumeRole gave out
}

func (s *stsMock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	action := r.FormValue("Action")
	answer := func(result string) {
		_, _ = fmt.Fprintf(w, "<%sResponse><%[1]sResult>%s</%[1]sResult></%[1]sResponse>", action, result)
	}
	grant := func(key string) {
		answer(fmt.Sprintf("<Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>dummy</SecretAccessKey>"+
			"<SessionToken>dummy</SessionToken><Expiration>%s</Expiration></Credentials>", key, sessionExpiry()))
	}
	signer := signingKey.FindStringSubmatch(r.Header.Get("Authorization"))
	switch {
	case action == "GetCallerIdentity" && signer != nil:
		answer(fmt.Sprintf("<UserId>%s</UserId><Account>123456789012</Account><Arn>arn:aws:iam::123456789012:user/%[1]s</Arn>", signer[1]))
	case action == "DescribeAccountAttributes": // the provider asks EC2 this whenever it is configured
		answer("")
	case action == "AssumeRole":
		s.mu.Lock()
		defer s.mu.Unlock()
		key := fmt.Sprint("SESSION", len(s.issued))
		s.issued = append(s.issued, key)
		grant(key)
	case action == "AssumeRoleWithWebIdentity" && r.FormValue("WebIdentityToken") == "accepted":
		grant("ROLE")
	default:
		http.Error(w, "<ErrorResponse><Error><Code>AccessDenied</Code><Message>refused</Message></Error></ErrorResponse>", http.StatusForbidden)
	}
}

func (s *stsMock) issuedSince(from int) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.issued[from:])
}

// sessionExpiry is when credentials issued now end, at the default length of an assumed role's session.
func sessionExpiry() string { return time.Now().Add(15 * time.Minute).UTC().Format(time.RFC3339) }

// awsConfig pins the AWS provider, and points all its endpoints at the mock.
func (l lab) awsConfig(sts *stsMock, arguments ...string) string {
	return rig.Require(tools.AWS4) + rig.Moto(l.startMock(sts)).Provider("us-west-1", append(arguments, "max_retries = 1")...)
}

func TestAPlanUsesTheCredentialProcessesCurrentAnswer(t *testing.T) {
	l := newLab(t, tools.AWS4)
	answer := l.NewDir("helper") + "/answer"
	l.Write(l.Home+"/helper", "cat "+answer)
	l.Write(l.Home+"/.aws/config", "[default]\ncredential_process = sh "+l.Home+"/helper\n")
	_, w := l.bothWays(tools.Terraform157, l.awsConfig(&stsMock{})+callerIdentity)
	for _, user := range []string{"ALICE", "BOB"} {
		l.Write(answer, fmt.Sprintf(`{"Version": 1, "AccessKeyId": %q, "SecretAccessKey": "dummy"}`, user))
		same(t, "user", plannedOutput(w, "user"), user)
	}
}

func TestAPlanUsesTheContainerEndpointsCurrentCredentials(t *testing.T) {
	l := newLab(t, tools.AWS4)
	var current atomic.Pointer[string]
	endpoint := l.startMock(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"AccessKeyId": %q, "SecretAccessKey": "dummy", "Token": "dummy", "Expiration": %q}`, *current.Load(), sessionExpiry())
	}))
	_, w := l.bothWays(tools.Terraform157, l.awsConfig(&stsMock{})+callerIdentity)
	w = w.With("AWS_CONTAINER_CREDENTIALS_FULL_URI=" + endpoint)
	for _, user := range []string{"ALICE", "BOB"} {
		current.Store(&user)
		same(t, "user", plannedOutput(w, "user"), user)
	}
}

func TestARefusedOrDeletedTokenFileGetsNoEarlierJobsRole(t *testing.T) {
	l := newLab(t, tools.AWS4)
	tokens := l.NewWorkspace("", nil)
	_, earlier := l.bothWays(tools.Terraform157, l.awsConfig(&stsMock{})+callerIdentity)
	earlier = earlier.With("AWS_ROLE_ARN="+dummyRole, "AWS_WEB_IDENTITY_TOKEN_FILE="+tokens.Path("token"))
	later := copyOfWorkspace(earlier)
	for _, next := range []struct{ token, complaint string }{{"rejected", "AccessDenied"}, {"", "no such file"}} {
		tokens.Put(rig.Files{"token": "accepted"})
		same(t, "user", plannedOutput(earlier, "user"), "ROLE")

		tokens.Put(rig.Files{"token": next.token})
		result := later.Go("plan").Wait()
		same(t, "exit code", result.Code, 1)
		contains(t, result.Text(), next.complaint)
	}
}

// A cluster token dies with the credentials that signed it, so older ones would cut its life short.
func TestAClusterTokenIsSignedWithCredentialsIssuedForItsRun(t *testing.T) {
	l, sts := newLab(t, tools.AWS4), &stsMock{}
	_, w := l.bothWays(tools.Terraform157, l.awsConfig(sts, rig.DummyKeys, fmt.Sprintf("assume_role { role_arn = %q }", dummyRole))+`
data "aws_eks_cluster_auth" "c" { name = "c" }
output "token" { value = nonsensitive(data.aws_eks_cluster_auth.c.token) }`)
	for _, plan := range []string{"first", "second"} {
		before := len(sts.issuedSince(0))
		url, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(plannedOutput(w, "token"), "k8s-aws-v1."))
		l.Check(err)
		signer, issued := signingKey.FindStringSubmatch(string(url)), sts.issuedSince(before)
		if signer == nil || !slices.Contains(issued, signer[1]) {
			t.Errorf("the %s plan was issued %q, but its token has %q", plan, issued, signer)
		}
	}
}

func TestNoSettingTakesCredentialVariablesFromTheProvider(t *testing.T) {
	t.Parallel()
	for name, entries := range map[string][]string{
		"names":   {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"},
		"pattern": {"AWS_*"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, tools.AWS4)
			l.Write(l.Home+"/.aws/credentials", "[default]\naws_access_key_id = FILE\naws_secret_access_key = dummy\n")
			l.Write(l.Home+"/tfpool.hcl", `provider "hashicorp/aws" { ignored-variables = ["`+strings.Join(entries, `", "`)+`"] }`)
			w, d := l.NewWorkspace(l.Tool(tools.Terraform157), rig.Files{"main.tf": l.awsConfig(&stsMock{}) + callerIdentity}), l.OnDemand()
			w.Must("init")
			w = w.Shimmed(d).With("TFPOOL_CONFIG="+l.Home+"/tfpool.hcl", "AWS_SECRET_ACCESS_KEY=dummy", "AWS_SESSION_TOKEN=dummy")
			for _, user := range []string{"ALICE", "BOB"} {
				same(t, "user", plannedOutput(w.With("AWS_ACCESS_KEY_ID="+user), "user"), user)
			}

			var warnings strings.Builder
			for line := range strings.Lines(d.Log()) {
				if strings.Contains(line, "WARN") && strings.Contains(line, "ignored-variables") {
					warnings.WriteString(line)
				}
			}
			contains(t, warnings.String(), entries...)
		})
	}
}
