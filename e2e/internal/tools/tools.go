// Package tools finds the real programs that tests run: on PATH, else in a
// cache, which it fills with micromamba.
package tools

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
)

// Tool is one program at one version.
type Tool struct {
	Package, Version string
	// Program is the command's name, or "" for a provider.
	Program string
	// Series is what the output of "PROGRAM --version" must hold for a program on PATH to do.
	Series string
	with   []string
	// namespace is a provider's own, where a test needs it. The packages put all under packagedNamespace.
	namespace string
}

// The CLIs, and the other commands.
var (
	Terraform    = Tool{Package: "terraform", Version: "1.15.5", Program: "terraform", Series: "Terraform v1.15."}
	Terraform157 = Tool{Package: "terraform", Version: "1.5.7", Program: "terraform", Series: "Terraform v1.5.7"}
	OpenTofu     = Tool{Package: "opentofu", Version: "1.11.5", Program: "tofu", Series: "OpenTofu v1.11."}
	Moto         = Tool{Package: "moto", Version: "5.1.22", Program: "moto_server", with: []string{"flask"}}
	Terragrunt   = Tool{Package: "terragrunt", Version: "1.0.6", Program: "terragrunt", Series: "version v1.0."}
	VaultServer  = Tool{Package: "vault", Version: "2.0.1", Program: "vault", Series: "Vault v2.0."}
	Promtool     = Tool{Package: "prometheus", Version: "debian", Program: "promtool"}
	Buildah      = Tool{Package: "buildah", Version: "1.43.0", Program: "buildah", with: []string{"netavark"}}
	Etcd         = Tool{Package: "etcd", Version: "3.4.16", Program: "etcd", Series: "Version: 3."}
	APIServer    = Tool{Package: "kubernetes-server", Version: "1.34.3", Program: "kube-apiserver", Series: "v1.34."}
	SchemaLinter = Tool{Package: "check-jsonschema", Version: "0.35.0", Program: "check-jsonschema", Series: "version 0.35.", with: []string{"python"}}
	Linter       = Tool{Package: "golangci-lint", Version: "2.12.2", Program: "golangci-lint", Series: "version 2.12."}
)

// The further CLIs whose init is tested. Terraform 1.6 to 1.14 have one installer.
var (
	Terraform13  = Tool{Package: "terraform", Version: "1.3.9", Program: "terraform", Series: "Terraform v1.3."}
	Terraform19  = Tool{Package: "terraform", Version: "1.9.8", Program: "terraform", Series: "Terraform v1.9."}
	Terraform114 = Tool{Package: "terraform", Version: "1.14.9", Program: "terraform", Series: "Terraform v1.14."}
	OpenTofu19   = Tool{Package: "opentofu", Version: "1.9.1", Program: "tofu", Series: "OpenTofu v1.9."}
)

// The providers.
var (
	AWS6       = provider("aws", "6.46.0")
	AWS4       = provider("aws", "4.35.0")
	AzureAD    = provider("azuread", "3.8.0")
	AzureRM    = provider("azurerm", "4.74.0")
	Google     = provider("google", "7.33.0")
	External   = provider("external", "2.4.0")
	GitHub     = provider("github", "5.45.0")
	Grafana    = provider("grafana", "4.29.0").under("grafana")
	Keycloak   = provider("keycloak", "5.7.0").under("keycloak")
	HTTP       = provider("http", "3.6.0")
	Kubernetes = provider("kubernetes", "3.1.0")
	Local      = provider("local", "2.9.0")
	Null       = provider("null", "3.3.0")
	OpenStack  = provider("openstack", "1.31.0")
	Random     = provider("random", "3.9.0")
	RestAPI    = provider("restapi", "3.0.0")
	Time       = provider("time", "0.14.0")
	TLS        = provider("tls", "4.3.0")
	Vault      = provider("vault", "5.9.0")
)

// ForTests lists what the tests need.
var ForTests = []Tool{
	Terraform, Terraform157, OpenTofu, Terraform13, Terraform19, Terraform114, OpenTofu19,
	Moto, Terragrunt, VaultServer, Promtool, Buildah, Etcd, APIServer, SchemaLinter,
	AWS6, AWS4, AzureAD, External, GitHub, Google, Grafana, HTTP, Keycloak, Kubernetes,
	Local, Null, OpenStack, Random, RestAPI, Time, TLS, Vault,
}

func provider(name, version string) Tool {
	return Tool{Package: "terraform-provider-" + name, Version: version}
}

const packagedNamespace = "hashicorp"

func (t Tool) under(namespace string) Tool {
	t.namespace = namespace
	return t
}

// Source returns the address that a provider has in its mirror.
func (t Tool) Source() string {
	return cmp.Or(t.namespace, packagedNamespace) + "/" + strings.TrimPrefix(t.Package, "terraform-provider-")
}

func (t Tool) String() string { return t.Package + "-" + t.Version }

// Name returns a CLI's name and version, as people write them.
func (t Tool) Name() string {
	return map[string]string{"terraform": "Terraform", "opentofu": "OpenTofu"}[t.Package] + " " + t.Version
}

// Mirror returns the file system mirror that holds a provider.
func (t Tool) Mirror() string { return filepath.Join(t.prefix(), "plugins") }

func (t Tool) prefix() string {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	return filepath.Join(cmp.Or(os.Getenv("TFPOOL_TEST_TOOLS"), filepath.Join(cache, "tfpool", "tools")), t.String())
}

var (
	mu    sync.Mutex
	found = map[string]string{}
)

// Path returns the program, installing it first if need be.
func (t Tool) Path() (string, error) {
	mu.Lock()
	defer mu.Unlock()
	if path := cmp.Or(found[t.String()], t.onPath()); path != "" {
		found[t.String()] = path
		return path, nil
	}
	if err := t.install(); err != nil {
		return "", err
	}
	path := filepath.Join(t.prefix(), "bin", t.Program)
	if t.Program == "" {
		path = filepath.Join(t.Mirror(), "registry.terraform.io", t.Source(), t.Version, "linux_"+runtime.GOARCH, t.Package+"_v"+t.Version)
	}
	found[t.String()] = path
	return path, nil
}

func (t Tool) onPath() string {
	if t.Program == "" || found[t.String()] != "" {
		return ""
	}
	for _, name := range []string{t.Program + t.Version, t.Program} {
		path, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		if t.Series == "" {
			return path
		}
		command := exec.Command(path, "--version")
		command.Env = append(os.Environ(), "CHECKPOINT_DISABLE=1")
		if output, _ := command.Output(); strings.Contains(string(output), t.Series) {
			return path
		}
	}
	return ""
}

func (t Tool) install() error {
	complete := filepath.Join(t.prefix(), ".complete")
	if _, err := os.Stat(complete); err == nil {
		return nil
	}
	if t.Version == Promtool.Version {
		return t.unpackDebians(complete)
	}
	if _, err := exec.LookPath("micromamba"); err != nil {
		return fmt.Errorf("%s %s is missing: install micromamba, and it is fetched for you", t.Package, t.Version)
	}
	fmt.Fprintf(os.Stderr, "installing %s %s into %s\n", t.Package, t.Version, t.prefix())
	if err := os.RemoveAll(t.prefix()); err != nil { // an install that was cut short
		return err
	}
	args := append([]string{"create", "-q", "-y", "-p", t.prefix(), "-c", "conda-forge", t.Package + "=" + t.Version}, t.with...)
	if t.with == nil {
		args = append(args, "--no-deps")
	}
	if output, err := exec.Command("micromamba", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("micromamba could not install %s %s: %w\n%s", t.Package, t.Version, err, output)
	}
	if host := filepath.Join(t.Mirror(), "registry.terraform.io"); t.namespace != "" {
		if err := os.Rename(filepath.Join(host, packagedNamespace), filepath.Join(host, t.namespace)); err != nil {
			return err
		}
	}
	if t.Package == Buildah.Package {
		if err := t.wrapBuildah(); err != nil {
			return err
		}
	}
	return os.WriteFile(complete, nil, 0o644)
}

// wrapBuildah tells this build where its network helper is. It insists on one even if nothing is run.
func (t Tool) wrapBuildah() error {
	program, config := filepath.Join(t.prefix(), "bin", t.Program), filepath.Join(t.prefix(), "containers.conf")
	return errors.Join(
		os.WriteFile(config, fmt.Appendf(nil, "[engine]\nhelper_binaries_dir = [%q]\n", filepath.Join(t.prefix(), "lib", "podman")), 0o644),
		os.Rename(program, program+".real"),
		os.WriteFile(program, []byte("#!/bin/sh\nCONTAINERS_CONF=\"${0%/*}/../containers.conf\" exec \"$0.real\" \"$@\"\n"), 0o755))
}

// unpackDebians gets a program that micromamba cannot. It installs nothing, and needs no root.
func (t Tool) unpackDebians(complete string) error {
	if err := os.MkdirAll(t.prefix(), 0o755); err != nil {
		return err
	}
	unpack := exec.Command("sh", "-ec", `apt-get download -q "$0"; dpkg-deb -x "$0"_*.deb .; rm "$0"_*.deb; ln -sfn usr/bin bin`, t.Package)
	unpack.Dir = t.prefix()
	if output, err := unpack.CombinedOutput(); err != nil {
		return fmt.Errorf("%s is missing: put it on PATH or, on Debian, run apt-get update (%w)\n%s", t.Program, err, output)
	}
	return os.WriteFile(complete, nil, 0o644)
}
