package key

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tfpool/tfpool/internal/environ"
	"github.com/tfpool/tfpool/internal/process"
	"github.com/tfpool/tfpool/internal/profile"
	"github.com/tfpool/tfpool/internal/reattach"
)

// alwaysLeftOut reach no key and no backend.
var alwaysLeftOut = slices.Concat(
	[]string{reattach.Variable, "TFPOOL_*", "TRACEPARENT", "TRACESTATE", "_", "SHLVL", "OLDPWD"},
	process.LaunchVariables,
)

// perRunNoise is also left out of the keys of schemas, and out of the portable keys and backends of
// built-in profiles. Other providers may read any of it: some log in by TF_VAR_* or TF_CLI_CONFIG_FILE.
var perRunNoise = []string{
	"PWD",
	// The CLI's own.
	"TF_VAR_*", "TF_CLI_ARGS*", "TF_DATA_DIR", "TF_WORKSPACE", "TF_CLI_CONFIG_FILE", "TF_INPUT", "TF_IN_AUTOMATION",
	// Terminals, multiplexers and login sessions.
	"COLUMNS", "LINES", "WINDOWID", "GPG_TTY", "SSH_TTY", "SSH_CLIENT", "SSH_CONNECTION", "TMUX", "TMUX_PANE", "STY", "WINDOW",
	"TERM_SESSION_ID", "ITERM_SESSION_ID", "WT_SESSION", "WEZTERM_PANE", "KITTY_WINDOW_ID", "KITTY_PID", "ALACRITTY_WINDOW_ID",
	"ZELLIJ_PANE_ID", "ZELLIJ_SESSION_NAME", "GNOME_TERMINAL_SCREEN", "GNOME_TERMINAL_SERVICE", "KONSOLE_DBUS_*",
	"VSCODE_IPC_HOOK_CLI", "VSCODE_GIT_IPC_HANDLE", "STARSHIP_SESSION_KEY", "DIRENV_DIFF", "DIRENV_WATCHES", "DIRENV_DIR", "DIRENV_FILE",
	"XDG_SESSION_ID", "INVOCATION_ID", "JOURNAL_STREAM", "SYSTEMD_EXEC_PID",
	// Crossplane and Terragrunt.
	"GIT_CRED_DIR", "TG_CTX_*",
	// Atlantis.
	"DIR", "WORKSPACE", "REPO_REL_DIR", "PROJECT_NAME", "PLANFILE", "SHOWFILE", "POLICYCHECKFILE",
	"PULL_NUM", "PULL_URL", "PULL_AUTHOR", "USER_NAME", "COMMENT_ARGS",
	"ATLANTIS_TERRAFORM_VERSION", "ATLANTIS_TERRAFORM_DISTRIBUTION", "ATLANTIS_PR_APPROVED", "ATLANTIS_PR_MERGEABLE",
	"HEAD_COMMIT", "HEAD_BRANCH_NAME", "HEAD_REPO_NAME", "HEAD_REPO_OWNER",
	"BASE_BRANCH_NAME", "BASE_REPO_NAME", "BASE_REPO_OWNER",
	// GitHub Actions.
	"GITHUB_ACTION", "GITHUB_ACTION_*", "GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STATE", "GITHUB_STEP_SUMMARY",
	"GITHUB_JOB", "GITHUB_RUN_*", "GITHUB_SHA", "GITHUB_REF", "GITHUB_REF_*", "GITHUB_HEAD_REF", "GITHUB_BASE_REF", "GITHUB_EVENT_*",
	"GITHUB_WORKFLOW", "GITHUB_WORKFLOW_*", "GITHUB_ACTOR", "GITHUB_ACTOR_ID", "GITHUB_TRIGGERING_ACTOR",
	"RUNNER_NAME", "RUNNER_TRACKING_ID",
	// GitLab.
	"CI_JOB_ID", "CI_JOB_NAME*", "CI_JOB_GROUP_NAME", "CI_JOB_STAGE", "CI_JOB_URL", "CI_JOB_STARTED_AT", "CI_JOB_STATUS", "CI_JOB_MANUAL", "CI_JOB_TIMEOUT",
	"CI_PIPELINE_*", "CI_COMMIT_*", "CI_MERGE_REQUEST_*", "CI_OPEN_MERGE_REQUESTS", "CI_CONCURRENT_*", "CI_NODE_*",
	"GITLAB_USER_ID", "GITLAB_USER_LOGIN", "GITLAB_USER_NAME", "GITLAB_USER_EMAIL", "GITLAB_ENV",
}

// withoutNoise keeps what a profile says its provider reads, whatever its name.
func withoutNoise(env environ.Environ, p *profile.Profile) environ.Environ {
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return environ.Matches(perRunNoise, name) && !environ.Matches(p.ReplyVariables, name) && !profile.IsCredential(p, name)
	})
}

// nameOutputs name files that are written during a run, which are no identity.
var nameOutputs = []string{
	"PLANFILE", "SHOWFILE", "POLICYCHECKFILE", "GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY", "GITHUB_ENV", "GITHUB_PATH", "GITHUB_STATE",
}

var logVariable = regexp.MustCompile(`(^|_)LOG(FILE|PATH)?(_|$)`)

func namesOutput(variable, value string) bool {
	return slices.Contains(nameOutputs, variable) || logVariable.MatchString(variable) || strings.HasSuffix(value, ".log")
}
