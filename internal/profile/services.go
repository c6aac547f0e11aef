package profile

import (
	"slices"
	"time"
)

// vault makes one child token and never renews it. Whatever is leased under
// that token ends with it, so types that lease get a new one.
var vault = Profile{
	Portable:              true,
	CachesNoReads:         true,
	TokenLifetime:         20 * time.Minute,
	TokenLifetimeSettings: []string{"max_lease_ttl_seconds", "$TERRAFORM_VAULT_MAX_TTL"},
	IdentityFiles:         []string{"~/.vault-token", "~/.vault", "$VAULT_CAPATH/*"},
	HelperSigns:           []string{"token_helper"},
	// These log in for a lifetime that only the server knows, or as someone that no file names.
	PrivateSettings: []string{
		"auth_login", "auth_login_aws", "auth_login_azure", "auth_login_gcp", "auth_login_kerberos", "auth_login_oci",
		"auth_login_oidc", "ca_cert_dir", "skip_child_token", "$TERRAFORM_VAULT_SKIP_CHILD_TOKEN",
	},
	PrivateTypes: []string{
		"vault_ad_access_credentials", "vault_aws_access_credentials", "vault_azure_access_credentials", "vault_database_secret",
		"vault_kubernetes_service_account_token", "vault_ldap_dynamic_credentials", "vault_nomad_access_token",
		"vault_terraform_cloud_secret_creds", "vault_token",
	},
	SecretVariables: []string{"VAULT_TOKEN", "TERRAFORM_VAULT_PASSWORD", "TERRAFORM_VAULT_AUTH_JWT"},
}

var grafana = Profile{
	Portable: true,
	// With this, a file in the directory changes the schema.
	HelperSettings: []string{"$TF_GENERATE_UNSENSITIVE"},
	SecretVariables: []string{
		"GRAFANA_AUTH", "GRAFANA_CLOUD_ACCESS_POLICY_TOKEN", "GRAFANA_SM_ACCESS_TOKEN", "GRAFANA_ONCALL_ACCESS_TOKEN",
		"GRAFANA_CLOUD_PROVIDER_ACCESS_TOKEN", "GRAFANA_CONNECTIONS_API_ACCESS_TOKEN", "GRAFANA_FLEET_MANAGEMENT_AUTH",
		"GRAFANA_FRONTEND_O11Y_API_ACCESS_TOKEN", "GRAFANA_K6_ACCESS_TOKEN",
	},
}

// github asks "gh" for a token when it has none, and never renews an app's token.
var github = Profile{
	Portable:      true,
	CachesNoReads: true,
	TokenLifetime: time.Hour,
	IdentityFiles: []string{"~/.config/gh/hosts.yml", "$XDG_CONFIG_HOME/gh/hosts.yml", "$GH_CONFIG_DIR/hosts.yml"},
	HelperSigns:   []string{"git_protocol:", "oauth_token:"},
	// A process locks the cache for as long as it lives.
	PrivateSettings: []string{"cache_path", "$GITHUB_CACHE_PATH"},
	SecretVariables: []string{"GITHUB_TOKEN", "GITHUB_APP_PEM_FILE", "GH_TOKEN"},
}

var postgresql = Profile{
	Portable:      true,
	CachesNoReads: true,
	IdentityFiles: slices.Concat([]string{"~/.pgpass", "~/.pg_service.conf"}, under("~/.postgresql", "postgresql.crt", "postgresql.key", "root.crt")),
	HelperSigns:   []string{"sslcert", "sslkey", "sslrootcert", "passfile"},
	// These get a password of a few minutes from a cloud, once.
	PrivateSettings: []string{"aws_rds_iam_auth", "azure_identity_auth", "scheme=gcppostgres", "gcp_iam_impersonate_service_account"},
	SecretVariables: []string{"PGPASSWORD"},
}

// keycloak logs in again when its token expires. It keeps the server's description, or the error in fetching it.
var keycloak = Profile{
	Portable:           true,
	RotatingVariables:  []string{"KEYCLOAK_JWT_TOKEN_FILE"},
	RotatingAttributes: []string{"jwt_token_file"},
	SecretVariables: []string{
		"KEYCLOAK_CLIENT_SECRET", "KEYCLOAK_PASSWORD", "KEYCLOAK_ACCESS_TOKEN", "KEYCLOAK_JWT_SIGNING_KEY", "KEYCLOAK_JWT_TOKEN",
	},
}
