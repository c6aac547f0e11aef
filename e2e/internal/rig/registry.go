package rig

import (
	"archive/zip"
	"bytes"
	"compress/flate"
	"crypto/sha256"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"golang.org/x/mod/sumdb/dirhash"
)

// PrivateHost is the registry that wants a token.
const PrivateHost = "registry.private.test"

const (
	token         = "a-dummy-token"
	platform      = runtime.GOOS + "_" + runtime.GOARCH
	otherPlatform = "darwin_arm64"
)

// Source is a way for a CLI to get a Registry's providers.
type Source string

// The sources.
const (
	FromRegistry        Source = "registry"
	FromPrivateRegistry Source = "private registry"
	FromNetworkMirror   Source = "network mirror"
	FromZippedMirror    Source = "zipped mirror"
	FromUnpackedMirror  Source = "unpacked mirror"
)

var registryHosts = []string{"registry.terraform.io", "registry.opentofu.org", PrivateHost}

// Registry is a signed provider registry and a network mirror on loopback, with the same packages in two directories too.
type Registry struct {
	lab *Lab
	// Dir holds the directories "zipped" and "unpacked".
	Dir, url string

	mu        sync.Mutex
	releases  map[string][]release // by namespace and type
	warnings  []string
	downloads int
	// hold, if set, is called before a package is sent.
	hold func()
}

type release struct{ version, zip, sum, hash string }

var signer = sync.OnceValues(func() (*openpgp.Entity, error) { return openpgp.NewEntity("tfpool's tests", "", "", nil) })

// StartRegistry returns a Registry with no providers.
func (l *Lab) StartRegistry() *Registry {
	l.Helper()
	r := &Registry{lab: l, Dir: l.NewDir("registry"), releases: map[string][]release{}}
	routes := http.NewServeMux()
	routes.HandleFunc("/{access}/v1/{namespace}/{type}/versions", r.withToken(r.listVersions))
	routes.HandleFunc("/{access}/v1/{namespace}/{type}/{version}/download/{os}/{arch}", r.withToken(r.describePackage))
	routes.HandleFunc("/files/of/{namespace}/{type}/{version}/{name}", r.sendFile)
	routes.HandleFunc("/mirror/of/{host}/{namespace}/{type}/{name}", r.answerAsMirror)
	server := httptest.NewUnstartedServer(routes)
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // a CLI that is killed breaks its handshake
	server.StartTLS()
	l.Cleanup(server.Close)
	r.url = server.URL
	l.Write(r.Dir+"/ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	return r
}

// Config returns the CLI configuration for a source.
func (r *Registry) Config(source Source) string {
	host := func(name, access string) string {
		return fmt.Sprintf("host %q {\n  services = { \"providers.v1\" = \"%s/%s/v1/\" }\n}\n", name, r.url, access)
	}
	switch source {
	case FromRegistry:
		return host(registryHosts[0], "public") + host(registryHosts[1], "public")
	case FromPrivateRegistry:
		return host(PrivateHost, "private") + fmt.Sprintf("credentials %q {\n  token = %q\n}\n", PrivateHost, token)
	case FromNetworkMirror:
		return fmt.Sprintf("provider_installation {\n  network_mirror {\n    url = \"%s/mirror/of/\"\n  }\n}\n", r.url)
	}
	return fmt.Sprintf("provider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", r.Dir+"/"+strings.TrimSuffix(string(source), " mirror"))
}

// Env returns the variables that make a CLI use a configuration, and trust the server.
func (r *Registry) Env(config string) []string {
	file := r.lab.NewDir("config") + "/cli.tfrc"
	r.lab.Write(file, config)
	return []string{"TF_CLI_CONFIG_FILE=" + file, "SSL_CERT_FILE=" + r.Dir + "/ca.pem"}
}

// Publish adds or replaces a version of a provider such as "hashicorp/aws". Its package holds one program.
func (r *Registry) Publish(name, version, program string) {
	l := r.lab
	l.Helper()
	r.Withdraw(name, version)
	file, zipped := "terraform-provider-"+path.Base(name)+"_v"+version, filepath.Join(l.NewDir("zip"), zipName(name, version, platform))
	sum := sha256.New()
	out, err := os.Create(zipped)
	l.Check(err)
	in, err := os.Open(program)
	l.Check(err)
	archive, header := zip.NewWriter(io.MultiWriter(out, sum)), &zip.FileHeader{Name: file, Method: zip.Deflate}
	header.SetMode(0o755)
	archive.RegisterCompressor(zip.Deflate, func(to io.Writer) (io.WriteCloser, error) { return flate.NewWriter(to, flate.BestSpeed) })
	entry, err := archive.CreateHeader(header)
	l.Check(err)
	_, err = io.Copy(entry, in)
	for _, err := range []error{err, archive.Close(), out.Close(), in.Close()} {
		l.Check(err)
	}
	hash, err := dirhash.Hash1([]string{file}, func(string) (io.ReadCloser, error) { return os.Open(program) })
	l.Check(err)
	for _, host := range registryHosts {
		zippedDir, unpackedDir := filepath.Join(r.Dir, "zipped", host, name), filepath.Join(r.Dir, "unpacked", host, name, version, platform)
		l.Check(os.MkdirAll(zippedDir, 0o755))
		l.Check(os.MkdirAll(unpackedDir, 0o755))
		l.Check(os.Link(zipped, filepath.Join(zippedDir, filepath.Base(zipped))))
		l.Check(os.Symlink(program, filepath.Join(unpackedDir, file)))
	}
	r.locked(func() {
		r.releases[name] = append(r.releases[name], release{version, zipped, fmt.Sprintf("%x", sum.Sum(nil)), hash})
	})
}

// Withdraw takes a version out of every source.
func (r *Registry) Withdraw(name, version string) {
	for _, host := range registryHosts {
		r.lab.Check(os.RemoveAll(filepath.Join(r.Dir, "zipped", host, name, zipName(name, version, platform))))
		r.lab.Check(os.RemoveAll(filepath.Join(r.Dir, "unpacked", host, name, version)))
	}
	r.locked(func() {
		r.releases[name] = slices.DeleteFunc(slices.Clone(r.releases[name]), func(p release) bool { return p.version == version })
	})
}

// Warn has the registry send warnings with each list of versions.
func (r *Registry) Warn(warnings ...string) { r.locked(func() { r.warnings = warnings }) }

// Hold has each download call hold first. It may be nil.
func (r *Registry) Hold(hold func()) { r.locked(func() { r.hold = hold }) }

// Downloads counts the requests for packages since its last call.
func (r *Registry) Downloads() (count int) {
	r.locked(func() { count, r.downloads = r.downloads, 0 })
	return count
}

func (r *Registry) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

func zipName(name, version, platform string) string {
	return fmt.Sprintf("terraform-provider-%s_%s_%s.zip", path.Base(name), version, platform)
}

func nameIn(request *http.Request) string {
	return request.PathValue("namespace") + "/" + request.PathValue("type")
}

// find returns the releases of the provider that a request is about, or only one version unless that is "".
func (r *Registry) find(request *http.Request, version string) (found []release) {
	r.locked(func() { found = slices.Clone(r.releases[nameIn(request)]) })
	return slices.DeleteFunc(found, func(p release) bool { return version != "" && p.version != version })
}

func (r *Registry) withToken(serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		switch {
		case request.PathValue("access") == "private" && request.Header.Get("Authorization") != "Bearer "+token:
			w.WriteHeader(http.StatusUnauthorized)
		case len(r.find(request, request.PathValue("version"))) == 0:
			w.WriteHeader(http.StatusNotFound)
		default:
			w.Header().Set("Content-Type", "application/json")
			serve(w, request)
		}
	}
}

func (r *Registry) listVersions(w http.ResponseWriter, request *http.Request) {
	var versions []string
	for _, p := range r.find(request, "") {
		versions = append(versions, fmt.Sprintf(`{"version": %q, "protocols": ["5.0"], "platforms": [{"os": %q, "arch": %q}]}`, p.version, runtime.GOOS, runtime.GOARCH))
	}
	var warnings []byte
	r.locked(func() { warnings, _ = json.Marshal(r.warnings) })
	_, _ = fmt.Fprintf(w, `{"versions": [%s], "warnings": %s}`, strings.Join(versions, ","), warnings)
}

func (r *Registry) filesOf(request *http.Request, p release) string {
	return r.url + "/files/of/" + nameIn(request) + "/" + p.version + "/"
}

func (r *Registry) describePackage(w http.ResponseWriter, request *http.Request) {
	p := r.find(request, request.PathValue("version"))[0]
	key, _ := signer() // the CLI refuses what is not signed
	var public bytes.Buffer
	if armoured, err := armor.Encode(&public, openpgp.PublicKeyType, nil); err == nil && key.Serialize(armoured) == nil {
		_ = armoured.Close()
	}
	_, _ = fmt.Fprintf(w, `{"protocols": ["5.0"], "os": %q, "arch": %q, "filename": %q, "shasum": %q, "download_url": "%s%[3]s", "shasums_url": "%[5]ssums",
		"shasums_signature_url": "%[5]ssums.sig", "signing_keys": {"gpg_public_keys": [{"key_id": %q, "ascii_armor": %q}]}}`,
		runtime.GOOS, runtime.GOARCH, filepath.Base(p.zip), p.sum, r.filesOf(request, p), key.PrimaryKey.KeyIdString(), &public)
}

func (r *Registry) sendFile(w http.ResponseWriter, request *http.Request) {
	for _, p := range r.find(request, request.PathValue("version")) {
		other := zipName(nameIn(request), p.version, otherPlatform)
		sums := fmt.Sprintf("%x  %s\n%s  %s\n", sha256.Sum256([]byte(other)), other, p.sum, filepath.Base(p.zip))
		switch request.PathValue("name") {
		case "sums":
			_, _ = io.WriteString(w, sums)
		case "sums.sig":
			key, _ := signer()
			_ = openpgp.DetachSign(w, key, strings.NewReader(sums), nil)
		default:
			var hold func()
			if r.locked(func() { r.downloads, hold = r.downloads+1, r.hold }); hold != nil {
				hold()
			}
			http.ServeFile(w, request, p.zip)
		}
	}
}

func (r *Registry) answerAsMirror(w http.ResponseWriter, request *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	if request.PathValue("name") == "index.json" {
		var versions []string
		for _, p := range r.find(request, "") {
			versions = append(versions, fmt.Sprintf("%q: {}", p.version))
		}
		_, _ = fmt.Fprintf(w, `{"versions": {%s}}`, strings.Join(versions, ","))
		return
	}
	for _, p := range r.find(request, strings.TrimSuffix(request.PathValue("name"), ".json")) {
		_, _ = fmt.Fprintf(w, `{"archives": {%q: {"url": %q, "hashes": [%q]}}}`, platform, r.filesOf(request, p)+filepath.Base(p.zip), p.hash)
	}
}
