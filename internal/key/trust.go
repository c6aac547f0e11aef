package key

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/tfpool/tfpool/internal/safefile"
)

const certDirVariable = "SSL_CERT_DIR"

// systemTrust is where Go programs look for the system's certificate authorities.
// A directory's stamp changes when a file in it is added, removed or replaced.
var systemTrust = []string{
	"/etc/ssl/certs", "/etc/pki/tls/certs",
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
	"/etc/pki/tls/cacert.pem", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/cert.pem",
}

// trustedAuthorities describes the certificate authorities that a provider would
// load, which it does once in its life. They count by stamp: there are often hundreds of files.
func (c *Context) trustedAuthorities() (stamps []string) {
	paths := systemTrust[:len(systemTrust):len(systemTrust)]
	for _, dir := range filepath.SplitList(c.Env.Get(certDirVariable)) {
		dir = c.reader.caller.Path(dir)
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			paths = append(paths, dir+"/"+entry.Name())
		}
	}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			stamps = append(stamps, fmt.Sprint(filepath.Base(path), safefile.StampOf(info)))
		}
	}
	return stamps
}
