package settings

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"
)

// ForDaemon returns the only variables that a self-started daemon gets. Its
// directory is "/", so paths are made absolute.
func (s *Settings) ForDaemon() (env []string) {
	s.eachFlag(func(flag *pflag.Flag) {
		value := os.Getenv(Variable(flag.Name))
		if path := flag.Value.String(); namesPath(flag.Name) && path != "" {
			value, _ = filepath.Abs(path)
		}
		if flag.Name == "provider" && value != "" {
			value = s.providers.absolute()
		}
		if value != "" && s.Run.Lookup(flag.Name) == nil {
			env = append(env, Variable(flag.Name)+"="+value)
		}
	})
	env = append(env, defaultFileVariable+"="+s.File())
	for _, entry := range os.Environ() {
		if strings.HasPrefix(entry, "OTEL_") {
			env = append(env, entry)
		}
	}
	return env
}

func namesPath(setting string) bool {
	return setting == "config" || setting == "dir" || setting == "cache-dir" || setting == "package-dir"
}

func (l *providerList) absolute() string {
	var items []string
	for _, named := range *l {
		path, _ := filepath.Abs(named.path)
		items = append(items, string(named.source)+"="+path)
	}
	return strings.Join(items, ",")
}

// Fingerprint is the same for two callers only if each would start the same daemon, but for its
// cache and telemetry, which may differ with each job.
func (s *Settings) Fingerprint() string {
	sum := sha256.New()
	s.Serve.VisitAll(func(flag *pflag.Flag) {
		value := flag.Value.String()
		if namesPath(flag.Name) && value != "" {
			value, _ = filepath.Abs(value)
		}
		_, _ = fmt.Fprintf(sum, "%s=%q", flag.Name, value)
	})
	_, _ = fmt.Fprintf(sum, "%q %q %q", s.providers.absolute(), s.versions, s.written)
	return hex.EncodeToString(sum.Sum(nil))
}
