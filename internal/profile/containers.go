package profile

var (
	// With no other configuration, a provider in a pod acts as the pod's service account.
	serviceAccount = under("/var/run/secrets/kubernetes.io/serviceaccount", "token", "ca.crt", "namespace")
	// The punctuation tells a key that names a file from the same key with "-data", which holds the contents.
	kubeconfigSigns = []string{
		"exec:", `"exec"`, "auth-provider", "tokenfile", "certificate-authority:", `certificate-authority"`,
		"client-certificate:", `client-certificate"`, "client-key:", `client-key"`,
	}
	kubeVariables = []string{"KUBE_*", "KUBECONFIG", "KUBERNETES_SERVICE_*"}
	kubeSecrets   = []string{"KUBE_TOKEN", "KUBE_PASSWORD", "KUBE_CLIENT_KEY_DATA", "KUBE_CLIENT_CERT_DATA", "KUBE_CLUSTER_CA_CERT_DATA"}
)

// kubernetes looks up the cluster's kinds once for its manifest types, and keeps even an error.
var kubernetes = Profile{
	Portable:            true,
	IdentityFiles:       serviceAccount,
	HelperSigns:         kubeconfigSigns,
	HelperSettings:      []string{"exec"},
	PrivateTypes:        []string{"kubernetes_manifest", "kubernetes_resource", "kubernetes_resources"},
	CredentialVariables: kubeVariables,
	ReplyVersions:       anyVersion,
	ReplyVariables:      []string{"KUBE_*", "TF_X_KUBERNETES_*"},
	SecretVariables:     kubeSecrets,
}

// kubectl is private: it reads and writes a cache of the cluster's answers under ~/.kube, which no key can hold.
var kubectl = Profile{
	Private:             true,
	Portable:            true,
	IdentityFiles:       append([]string{"~/.kube/config"}, serviceAccount...),
	HelperSigns:         kubeconfigSigns,
	HelperSettings:      []string{"exec"},
	CredentialVariables: append([]string{"KUBECTL_PROVIDER_*"}, kubeVariables...),
	SecretVariables:     kubeSecrets,
	ReplyVersions:       anyVersion,
	ReplyVariables:      []string{"KUBE_*", "KUBECONFIG", "KUBECTL_PROVIDER_*"},
	DirectoryTypes:      []string{"kubectl_filename_list", "kubectl_kustomize_documents", "kubectl_path_documents"},
}

// helm is private: it remembers a registry login by host alone, with a password from a
// resource, which no key holds. It also tries every chart name as a local path.
var helm = Profile{
	Private: true,
	IdentityFiles: append([]string{
		"~/.config/helm/repositories.yaml", "$XDG_CONFIG_HOME/helm/repositories.yaml", "$HELM_CONFIG_HOME/repositories.yaml",
	}, serviceAccount...),
	HelperSigns:         kubeconfigSigns,
	CredentialVariables: append([]string{"HELM_*", "XDG_*", "DOCKER_CONFIG"}, kubeVariables...),
	SecretVariables:     append([]string{"HELM_DRIVER_SQL_CONNECTION_STRING"}, kubeSecrets...),
}

// docker is private: it finds its configuration through the passwd entry and not HOME,
// runs credential helpers, and builds from the working directory.
var docker = Profile{
	Private:             true,
	CachesNoReads:       true,
	IdentityFiles:       []string{"~/.docker/config.json", "$DOCKER_CONFIG/config.json", "$DOCKER_CERT_PATH/*.pem"},
	HelperSigns:         []string{"credsstore", "credhelpers"},
	PrivateSettings:     []string{"cert_path", "context", "$DOCKER_CONTEXT", "host=ssh://*", "$DOCKER_HOST=ssh://*"},
	CredentialVariables: []string{"DOCKER_*", "BUILDX_*"},
	SecretVariables:     []string{"DOCKER_KEY_MATERIAL", "DOCKER_CERT_MATERIAL", "DOCKER_CA_MATERIAL", "DOCKER_REGISTRY_PASS"},
}
