package profile

import "time"

// aws is too large to vouch that none of its services caches a read. Assumed
// roles renew themselves, so no token limits its age.
var aws = Profile{
	Portable: true,
	MaxAge:   30 * time.Minute,
	IdentityFiles: []string{
		"~/.aws/credentials", "~/.aws/config", "~/.aws/sso/cache/*.json",
		"~/.aws/login/cache/*.json", "$AWS_LOGIN_CACHE_DIRECTORY/*.json",
	},
	// With none of these, it asks the instance's metadata service.
	LoginSettings: []string{
		"access_key", "assume_role_with_web_identity", "$AWS_ACCESS_KEY_ID", "$AWS_ACCESS_KEY", "$AWS_WEB_IDENTITY_TOKEN_FILE",
	},
	LoginSigns: []string{"aws_access_key_id", "source_profile"},
	FileSettings: []string{
		"~/.aws/credentials=shared_credentials_files", "~/.aws/credentials=shared_credentials_file", "~/.aws/credentials=$AWS_SHARED_CREDENTIALS_FILE",
		"~/.aws/config=shared_config_files", "~/.aws/config=$AWS_CONFIG_FILE",
	},
	SectionSettings: []string{"profile", "$AWS_PROFILE", "$AWS_DEFAULT_PROFILE"},
	HelperSigns: []string{
		"credential_process", "credential_source", "web_identity_token_file", "ca_bundle", "sso_start_url", "sso_session", "login_session",
	},
	HelperSettings: []string{"$AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "$AWS_CONTAINER_CREDENTIALS_FULL_URI"},
	// These are budgets that all runs would share, and a policy that is fetched only once.
	PrivateSettings: []string{
		"retry_mode=adaptive", "$AWS_RETRY_MODE=adaptive", "token_bucket_rate_limiter_capacity",
		"tag_policy_compliance", "$TF_AWS_TAG_POLICY_COMPLIANCE",
	},
	PrivateTypes: []string{
		"aws_codeartifact_authorization_token", "aws_ecr_authorization_token", "aws_ecrpublic_authorization_token",
		"aws_ecs_task_execution", "aws_eks_cluster_auth", "aws_lambda_invocation",
		"aws_redshift_cluster_credentials", "aws_redshiftserverless_credentials",
	},
	RotatingVariables:   []string{"AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"},
	RotatingAttributes:  []string{"assume_role_with_web_identity.web_identity_token_file"},
	CredentialVariables: []string{"AWS_*", "TF_AWS_*"},
	SecretVariables: []string{
		"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_ACCESS_KEY", "AWS_SECRET_KEY",
		"AWS_CONTAINER_AUTHORIZATION_TOKEN", "AWS_BEARER_TOKEN_BEDROCK", "TF_AWS_WEB_IDENTITY_TOKEN",
	},
	// No variable changes its schema or its validation. Version 3 requires a region unless a variable gives one.
	ReplyVersions:  ">= 4.0.0, < 7.0.0",
	ImportsOneType: true, // since version 3
	UnvalidatedAttributes: []string{
		"access_key", "secret_key", "token", "profile", "region", "sts_region", "custom_ca_bundle", "http_proxy", "https_proxy", "no_proxy",
		"insecure", "retry_mode", "s3_use_path_style", "use_dualstack_endpoint", "use_fips_endpoint",
		"skip_credentials_validation", "skip_region_validation", "skip_requesting_account_id",
		"skip_metadata_api_check=true", "skip_metadata_api_check=false",
		"default_tags", "default_tags.tags*", "ignore_tags", "ignore_tags.keys", "ignore_tags.key_prefixes",
		"assume_role.tags*", "assume_role.transitive_tag_keys", "endpoints", "endpoints.*",
	},
	PublicAttributes: []string{
		"allowed_account_ids", "forbidden_account_ids", "max_retries", "shared_config_files", "shared_credentials_files",
		"assume_role.role_arn", "assume_role.session_name", "assume_role.duration",
		"assume_role_with_web_identity.role_arn", "assume_role_with_web_identity.session_name", "assume_role_with_web_identity.duration",
	},
	DirectoryTypes: []string{
		"aws_connect_contact_flow", "aws_connect_contact_flow_module", "aws_dataexchange_revision_assets",
		"aws_emr_cluster", "aws_gamelift_script", "aws_lambda_function", "aws_lambda_layer_version",
		"aws_rds_custom_db_engine_version", "aws_s3_bucket_object", "aws_s3_object", "aws_synthetics_canary",
	},
}

var google = Profile{
	Portable: true,
	IdentityFiles: []string{
		"~/.config/gcloud/application_default_credentials.json",
		"~/.config/gcloud/certificate_config.json", "~/.secureConnect/context_aware_metadata.json",
	},
	// With none of these, it asks the metadata server.
	LoginSettings: []string{
		"access_token", "credentials", "external_credentials", "$GOOGLE_OAUTH_ACCESS_TOKEN", "$GOOGLE_CREDENTIALS",
		"$GOOGLE_CLOUD_KEYFILE_JSON", "$GCLOUD_KEYFILE_JSON", "$GOOGLE_APPLICATION_CREDENTIALS",
	},
	LoginSigns:     []string{`"refresh_token"`, `"private_key_id"`},
	HelperSigns:    []string{"credential_source", "cert_provider_command", "cert_configs"},
	HelperSettings: []string{"$GOOGLE_API_USE_CLIENT_CERTIFICATE=true"},
	PrivateTypes: []string{
		// These hand out tokens.
		"google_client_config", "google_service_account_access_token", "google_service_account_id_token",
		"google_service_account_jwt", "google_storage_object_signed_url",
		// Reading these has side effects.
		"google_artifact_registry_file", "google_network_management_connectivity_test_run", "google_vertex_ai_reasoning_engine_query",
		// Node pools are cached for 30 seconds.
		"google_container_cluster", "google_container_node_pool",
		// A process reads one object's IAM policy at a time, so runs would queue.
		"google_*_iam_audit_config", "google_*_iam_binding", "google_*_iam_member", "google_*_iam_policy",
	},
	CredentialVariables:   []string{"GOOGLE_*", "GCLOUD_*", "CLOUDSDK_*", "GCE_METADATA_*", "USER_PROJECT_OVERRIDE", "AWS_*"},
	SecretVariables:       []string{"GOOGLE_CREDENTIALS", "GOOGLE_CLOUD_KEYFILE_JSON", "GCLOUD_KEYFILE_JSON", "GOOGLE_OAUTH_ACCESS_TOKEN"},
	ReplyVersions:         ">= 5.0.0, < 9.0.0",
	ImportsOneType:        true,
	UnvalidatedAttributes: []string{"default_labels*", "request_reason", "scopes", "user_project_override"},
	PublicAttributes:      []string{"project", "billing_project", "region", "zone", "impersonate_service_account", "request_timeout"},
	DirectoryTypes: []string{
		"google_apigee_api", "google_apigee_keystores_aliases_pkcs12", "google_apigee_sharedflow",
		"google_artifact_registry_file", "google_storage_bucket_object", "google_storage_object_signed_url",
	},
}

var azuread = Profile{
	Portable:      true,
	CachesNoReads: true,
	// With none of these, it runs "az".
	LoginSettings: []string{"client_secret*", "client_certificate", "client_certificate_path", "$ARM_CLIENT_SECRET*", "$ARM_CLIENT_CERTIFICATE", "$ARM_CLIENT_CERTIFICATE_PATH"},
	HelperSettings: []string{
		"use_oidc", "use_msi", "use_aks_workload_identity", "$ARM_USE_OIDC", "$ARM_USE_MSI", "$ARM_USE_AKS_WORKLOAD_IDENTITY",
	},
	CredentialVariables: []string{"ARM_*", "AZURE_*", "ACTIONS_ID_TOKEN_REQUEST_*", "SYSTEM_OIDCREQUESTURI"},
	SecretVariables: []string{
		"ARM_CLIENT_SECRET", "ARM_CLIENT_CERTIFICATE", "ARM_CLIENT_CERTIFICATE_PASSWORD", "ARM_OIDC_TOKEN",
		"ARM_OIDC_REQUEST_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN", "SYSTEM_ACCESSTOKEN",
	},
	ReplyVersions:  anyVersion,
	ReplyVariables: []string{"ARM_*"},
}

// azurerm is private: it caches storage accounts with their keys, key vaults and
// configuration stores for the life of the process, and reports deleted ones as present.
var azurerm = Profile{
	Private:             true,
	Portable:            true,
	LoginSettings:       azuread.LoginSettings,
	HelperSettings:      azuread.HelperSettings,
	CredentialVariables: azuread.CredentialVariables,
	SecretVariables:     azuread.SecretVariables,
	ReplyVersions:       ">= 3.0.0, < 6.0.0",
	ImportsOneType:      true,
	ReplyVariables:      []string{"ARM_*", "TF_ACC"},
	DirectoryTypes: []string{
		"azurerm_storage_blob", "azurerm_storage_share_file", "azurerm_function_app_flex_consumption",
		"azurerm_linux_function_app", "azurerm_linux_web_app", "azurerm_linux_web_app_slot",
		"azurerm_windows_function_app", "azurerm_windows_web_app", "azurerm_windows_web_app_slot",
	},
}

func under(dir string, names ...string) (paths []string) {
	for _, name := range names {
		paths = append(paths, dir+"/"+name)
	}
	return paths
}
