package profile

import (
	"slices"
	"time"
)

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

const googleDefaultCredentials = "~/.config/gcloud/application_default_credentials.json"

// google caches node pools for five minutes.
var google = Profile{
	Portable: true,
	IdentityFiles: []string{
		googleDefaultCredentials, "$CLOUDSDK_CONFIG/application_default_credentials.json",
		"~/.config/gcloud/certificate_config.json", "~/.secureConnect/context_aware_metadata.json",
	},
	HelperSigns:     []string{"credential_source", "cert_provider_command", "cert_configs"},
	SecretVariables: []string{"GOOGLE_CREDENTIALS", "GOOGLE_CLOUD_KEYFILE_JSON", "GCLOUD_KEYFILE_JSON", "GOOGLE_OAUTH_ACCESS_TOKEN"},
	DirectoryTypes: []string{
		"google_apigee_api", "google_apigee_keystores_aliases_pkcs12", "google_apigee_sharedflow",
		"google_artifact_registry_file", "google_storage_bucket_object", "google_storage_object_signed_url",
	},
}

// azureCLIFiles say whom "az" acts as. Its token cache is left out, as each refresh rewrites it.
var azureCLIFiles = slices.Concat(
	under("~/.azure", "azureProfile.json", "service_principal_entries.json", "clouds.config", "config"),
	under("$AZURE_CONFIG_DIR", "azureProfile.json", "service_principal_entries.json", "clouds.config", "config"),
)

// azuread falls back to "az" unasked, so anyone who is logged in to it has a
// helper. Its token files rotate, but it reads them only once.
var azuread = Profile{
	Portable:      true,
	CachesNoReads: true,
	IdentityFiles: azureCLIFiles,
	HelperSigns:   []string{`"tenantid"`},
	SecretVariables: []string{
		"ARM_CLIENT_SECRET", "ARM_CLIENT_CERTIFICATE", "ARM_CLIENT_CERTIFICATE_PASSWORD", "ARM_OIDC_TOKEN",
		"ARM_OIDC_REQUEST_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN", "SYSTEM_ACCESSTOKEN",
	},
}

// azurerm caches storage accounts, key vaults and configuration stores with no expiry.
var azurerm = Profile{
	Portable:        true,
	IdentityFiles:   azuread.IdentityFiles,
	HelperSigns:     azuread.HelperSigns,
	SecretVariables: azuread.SecretVariables,
	DirectoryTypes: []string{
		"azurerm_storage_blob", "azurerm_storage_share_file", "azurerm_function_app_flex_consumption",
		"azurerm_linux_function_app", "azurerm_linux_web_app", "azurerm_linux_web_app_slot",
		"azurerm_windows_function_app", "azurerm_windows_web_app", "azurerm_windows_web_app_slot",
	},
}

// cloudLogins say whom the clouds' own libraries and programs act as, for providers that log in through them.
var cloudLogins = slices.Concat(azureCLIFiles, []string{
	"~/.aws/credentials", "~/.aws/config", googleDefaultCredentials,
	"~/.config/gcloud/active_config", "~/.config/gcloud/configurations/*",
	"$CLOUDSDK_CONFIG/active_config", "$CLOUDSDK_CONFIG/configurations/*",
})

func under(dir string, names ...string) (paths []string) {
	for _, name := range names {
		paths = append(paths, dir+"/"+name)
	}
	return paths
}
