package profile

import "slices"

var (
	// The service account's token is left out: it rotates, and is read again each minute.
	clusterFiles = slices.Concat(cloudLogins, under("/var/run/secrets/kubernetes.io/serviceaccount", "ca.crt", "namespace"))
	// The punctuation tells a key that names a file from its "-data" twin.
	kubeconfigSigns = []string{
		"exec:", `"exec"`, "auth-provider", "tokenfile", "certificate-authority:", `certificate-authority"`,
		"client-certificate:", `client-certificate"`, "client-key:", `client-key"`,
	}
	kubeSecrets = []string{"KUBE_TOKEN", "KUBE_PASSWORD", "KUBE_CLIENT_KEY_DATA", "KUBE_CLIENT_CERT_DATA", "KUBE_CLUSTER_CA_CERT_DATA"}
)

// kubernetes looks up the cluster's kinds once for its manifest types, and keeps even an error.
var kubernetes = Profile{
	Portable:        true,
	IdentityFiles:   clusterFiles,
	HelperSigns:     kubeconfigSigns,
	HelperSettings:  []string{"exec"},
	PrivateTypes:    []string{"kubernetes_manifest", "kubernetes_resource", "kubernetes_resources"},
	SecretVariables: kubeSecrets,
}

// kubectl caches discovery, but looks again when it meets an unknown kind.
var kubectl = Profile{
	Portable:        true,
	IdentityFiles:   append([]string{"~/.kube/config"}, clusterFiles...),
	HelperSigns:     kubeconfigSigns,
	HelperSettings:  []string{"exec"},
	SecretVariables: kubeSecrets,
	DirectoryTypes:  []string{"kubectl_filename_list", "kubectl_kustomize_documents", "kubectl_path_documents"},
}

// helm remembers a registry login by host alone, with a password from a
// resource, which no key holds. It also tries every chart name as a local path.
var helm = Profile{
	Private: true,
	IdentityFiles: slices.Concat(clusterFiles,
		[]string{"~/.config/helm/repositories.yaml", "$XDG_CONFIG_HOME/helm/repositories.yaml", "$HELM_CONFIG_HOME/repositories.yaml"}),
	SecretVariables: append([]string{"HELM_DRIVER_SQL_CONNECTION_STRING"}, kubeSecrets...),
}

// docker builds from the directory, and its compose type reads every variable.
var docker = Profile{
	CachesNoReads:   true,
	IdentityFiles:   []string{"~/.docker/config.json", "$DOCKER_CONFIG/config.json", "$DOCKER_CERT_PATH/*.pem"},
	HelperSigns:     []string{"credsstore", "credhelpers"},
	PrivateSettings: []string{"cert_path", "context", "$DOCKER_CONTEXT", "host=ssh://*", "$DOCKER_HOST=ssh://*"},
	SecretVariables: []string{"DOCKER_KEY_MATERIAL", "DOCKER_CERT_MATERIAL", "DOCKER_CA_MATERIAL"},
}
