package profile

import (
	"slices"
	"time"
)

// vault makes one child token and never renews it. Whatever is leased under
// that token ends with it, so a type that may lease needs a new one.
var vault = Profile{
	Portable:              true,
	CachesNoReads:         true,
	TokenLifetime:         20 * time.Minute,
	TokenLifetimeSettings: []string{"max_lease_ttl_seconds", "$TERRAFORM_VAULT_MAX_TTL"},
	IdentityFiles:         []string{"~/.vault-token", "~/.vault", "$VAULT_CAPATH/*"},
	HelperSigns:           []string{"token_helper"},
	// Only the server knows how long the token from a login lasts.
	HelperSettings: []string{"auth_login*", "$VAULT_AGENT_ADDR"},
	PrivateSettings: []string{
		"ca_cert_dir", "skip_child_token", "$TERRAFORM_VAULT_SKIP_CHILD_TOKEN", "$VAULT_RATE_LIMIT", "$VAULT_MFA", "$VAULT_WRAP_TTL",
	},
	PrivateTypes: []string{
		// These hold a lease or hand out a token.
		"vault_ad_access_credentials", "vault_aws_access_credentials", "vault_azure_access_credentials", "vault_database_secret",
		"vault_kubernetes_service_account_token", "vault_ldap_dynamic_credentials", "vault_nomad_access_token",
		"vault_terraform_cloud_secret_creds", "vault_token",
		// These read any path, which may be a dynamic secret's.
		"vault_generic_endpoint", "data.vault_generic_secret", "data.vault_kv_secret",
		// Reading these has side effects.
		"vault_acme_challenge_server", "vault_approle_auth_backend_login", "vault_aws_auth_backend_login",
		"vault_ssh_secret_backend_sign", "vault_transform_encode", "vault_transit_encrypt",
	},
	CredentialVariables: []string{"VAULT_*", "TERRAFORM_VAULT_*", "RADIUS_*", "KRB*", "GOOGLE_APPLICATION_CREDENTIALS", "AWS_*"},
	ReplyVersions:       anyVersion,
	ReplyVariables:      []string{"VAULT_*", "TERRAFORM_VAULT_*", "RADIUS_*", "KRB*", "GOOGLE_APPLICATION_CREDENTIALS", "AWS_*"},
	SecretVariables:     []string{"VAULT_TOKEN", "TERRAFORM_VAULT_PASSWORD", "TERRAFORM_VAULT_AUTH_JWT"},
}

var grafana = Profile{
	Portable:        true,
	PrivateSettings: []string{"$TF_GENERATE_UNSENSITIVE"},
	// Versions 4.25 to 4.29 cache all collectors for the life of the process.
	PrivateTypes:        []string{"grafana_fleet_management_collector"},
	ReplyVersions:       anyVersion,
	ReplyVariables:      []string{"GRAFANA_*", "TF_GENERATE_UNSENSITIVE"},
	CredentialVariables: []string{"GRAFANA_*"},
	SecretVariables: []string{
		"GRAFANA_AUTH", "GRAFANA_CLOUD_ACCESS_POLICY_TOKEN", "GRAFANA_SM_ACCESS_TOKEN", "GRAFANA_ONCALL_ACCESS_TOKEN",
		"GRAFANA_CLOUD_PROVIDER_ACCESS_TOKEN", "GRAFANA_CONNECTIONS_API_ACCESS_TOKEN", "GRAFANA_FLEET_MANAGEMENT_AUTH",
		"GRAFANA_FRONTEND_O11Y_API_ACCESS_TOKEN", "GRAFANA_K6_ACCESS_TOKEN", "GRAFANA_TLS_KEY",
	},
}

// github is private: a process sends one request at a time, so runs would queue. It also
// runs "gh" when it has no token, and never renews an app's token.
var github = Profile{
	Private:       true,
	Portable:      true,
	CachesNoReads: true,
	TokenLifetime: time.Hour,
	LoginSettings: []string{"token", "app_auth", "$GITHUB_TOKEN", "$GITHUB_APP_PEM_FILE"},
	// A process locks the cache for as long as it lives.
	PrivateSettings:     []string{"cache_path", "$GITHUB_CACHE_PATH"},
	PrivateTypes:        []string{"github_app_token", "github_actions_registration_token", "github_actions_organization_registration_token"},
	CredentialVariables: []string{"GITHUB_OWNER", "GITHUB_ORGANIZATION", "GITHUB_BASE_URL", "GITHUB_APP_*", "GH_*"},
	ReplyVersions:       anyVersion,
	ReplyVariables:      []string{"GITHUB_TOKEN", "GITHUB_OWNER", "GITHUB_ORGANIZATION", "GITHUB_BASE_URL", "GITHUB_APP_*", "GITHUB_MAX_PER_PAGE", "GITHUB_LEGACY_CLIENT"},
	SecretVariables:     []string{"GITHUB_TOKEN", "GITHUB_APP_PEM_FILE", "GH_TOKEN"},
}

// postgresql is private: its limit on connections, and a lock that it holds while it
// connects, are for the whole process. It keeps no idle connection, so little is lost.
var postgresql = Profile{
	Private:       true,
	Portable:      true,
	CachesNoReads: true,
	IdentityFiles: slices.Concat([]string{"~/.pgpass", "~/.pg_service.conf"}, under("~/.postgresql", "postgresql.crt", "postgresql.key", "root.crt")),
	HelperSigns:   []string{"sslcert", "sslkey", "sslrootcert", "passfile"},
	// These get a password of a few minutes from a cloud, once.
	HelperSettings:      []string{"aws_rds_iam_auth", "azure_identity_auth", "scheme=gcppostgres", "scheme=awspostgres", "gcp_iam_impersonate_service_account"},
	CredentialVariables: []string{"PG*", "AWS_*", "AZURE_*", "GOOGLE_*"},
	ReplyVersions:       anyVersion,
	ReplyVariables:      []string{"PG*"},
	SecretVariables:     []string{"PGPASSWORD"},
}

// keycloak logs in again when its token expires. The age is short because a token
// keeps the roles that it was issued with, and they filter what it can list.
var keycloak = Profile{
	Portable: true,
	MaxAge:   time.Minute,
	// The first call then logs in, and a failure is remembered.
	PrivateSettings:     []string{"initial_login=false"},
	RotatingVariables:   []string{"KEYCLOAK_JWT_TOKEN_FILE"},
	RotatingAttributes:  []string{"jwt_token_file"},
	ReplyVersions:       anyVersion,
	ReplyVariables:      []string{"KEYCLOAK_*"},
	CredentialVariables: []string{"KEYCLOAK_*"},
	SecretVariables: []string{
		"KEYCLOAK_CLIENT_SECRET", "KEYCLOAK_PASSWORD", "KEYCLOAK_ACCESS_TOKEN", "KEYCLOAK_JWT_SIGNING_KEY", "KEYCLOAK_JWT_TOKEN",
	},
}
