package profile

import (
	"time"

	"github.com/tfpool/tfpool/internal/reattach"
)

var builtin = []struct {
	sources []reattach.Source
	profile Profile
}{
	{[]reattach.Source{"hashicorp/aws", "opentofu/aws"}, aws},
	{
		[]reattach.Source{
			"hashicorp/random", "opentofu/random", "hashicorp/null", "opentofu/null",
			"hashicorp/tls", "opentofu/tls", "hashicorp/time", "opentofu/time",
		},
		// They open no file and hold no token. The age only bounds the framework's leak.
		Profile{Portable: true, CachesNoReads: true, MaxAge: time.Hour},
	},
}

// aws is too large to vouch that none of its services caches a read. Assumed
// roles refresh themselves, so no token limits its age.
var aws = Profile{
	Portable: true,
	MaxAge:   30 * time.Minute,
	IdentityFiles: []string{
		"~/.aws/credentials", "~/.aws/config", "~/.aws/sso/cache/*.json",
		"~/.aws/login/cache/*.json", "$AWS_LOGIN_CACHE_DIRECTORY/*.json",
	},
	HelperSigns:        []string{"credential_process", "web_identity_token_file", "ca_bundle", "sso_start_url", "sso_session", "login_session"},
	RotatingVariables:  []string{"AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"},
	RotatingAttributes: []string{"assume_role_with_web_identity.web_identity_token_file"},
	SecretVariables: []string{
		"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_ACCESS_KEY", "AWS_SECRET_KEY",
		"AWS_CONTAINER_AUTHORIZATION_TOKEN", "AWS_BEARER_TOKEN_BEDROCK",
	},
	DirectoryTypes: []string{
		"aws_connect_contact_flow", "aws_connect_contact_flow_module", "aws_dataexchange_revision_assets",
		"aws_emr_cluster", "aws_gamelift_script", "aws_lambda_function", "aws_lambda_layer_version",
		"aws_rds_custom_db_engine_version", "aws_s3_bucket_object", "aws_s3_object", "aws_synthetics_canary",
	},
}
