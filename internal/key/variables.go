package key

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tfpool/tfpool/internal/process"
	"github.com/tfpool/tfpool/internal/reattach"
)

// alwaysLeftOut reach no key and no backend.
var alwaysLeftOut = slices.Concat(
	[]string{reattach.Variable, "TFPOOL_*", "TRACEPARENT", "TRACESTATE", "_", "SHLVL", "OLDPWD"},
	process.LaunchVariables,
)

// perRunNoise is also left out of portable keys and their backends.
var perRunNoise = []string{
	"PWD",
	// Read by the CLI alone.
	"TF_VAR_*", "TF_CLI_ARGS*", "TF_DATA_DIR", "TF_WORKSPACE", "TF_CLI_CONFIG_FILE", "TF_INPUT", "TF_IN_AUTOMATION",
	// Crossplane and Terragrunt.
	"GIT_CRED_DIR", "TG_CTX_*",
	// Atlantis.
	"DIR", "WORKSPACE", "REPO_REL_DIR", "PROJECT_NAME", "PLANFILE", "SHOWFILE", "POLICYCHECKFILE",
	"PULL_NUM", "PULL_URL", "PULL_AUTHOR", "USER_NAME", "COMMENT_ARGS", "ATLANTIS_TERRAFORM_VERSION",
	"HEAD_COMMIT", "HEAD_BRANCH_NAME", "HEAD_REPO_NAME", "HEAD_REPO_OWNER",
	"BASE_BRANCH_NAME", "BASE_REPO_NAME", "BASE_REPO_OWNER",
}

// nameOutputs name files that are written during a run, which are no identity.
var nameOutputs = []string{
	"PLANFILE", "SHOWFILE", "POLICYCHECKFILE", "GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY", "GITHUB_ENV", "GITHUB_PATH", "GITHUB_STATE",
}

var logVariable = regexp.MustCompile(`(^|_)LOG(FILE|PATH)?(_|$)`)

func namesOutput(variable, value string) bool {
	return slices.Contains(nameOutputs, variable) || logVariable.MatchString(variable) || strings.HasSuffix(value, ".log")
}
