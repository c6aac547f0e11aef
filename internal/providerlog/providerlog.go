// Package providerlog gives a run the provider log that the plain CLI would have written.
// If the run wants no log, it turns the provider's logging off.
package providerlog

import (
	"cmp"
	"io"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/tfpool/tfpool/internal/environ"
)

func setting(env environ.Environ) string {
	return strings.ToUpper(cmp.Or(env.Get("TF_LOG_PROVIDER"), env.Get("TF_LOG"), "OFF"))
}

// Wanted reports whether a CLI with these variables shows provider logs.
func Wanted(env environ.Environ) bool { return setting(env) != "OFF" }

// NewLogger returns a logger with the level and format that a CLI with these variables would use.
func NewLogger(env environ.Environ, output io.Writer) hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{
		Name: "provider", Output: output, Level: cmp.Or(hclog.LevelFromString(setting(env)), hclog.Trace),
		JSONFormat: strings.EqualFold(env.Get("TF_LOG"), "JSON"),
	})
}

// Silenced adds the variables that stop a provider from writing its trace log, which it
// does by default. TF_LOG does not stop it: that only makes the CLI filter the lines after
// they are written.
func Silenced(env environ.Environ, providerType string) environ.Environ {
	names := []string{
		"SDK", "SDK_PROTO", "SDK_FRAMEWORK", "SDK_HELPER_SCHEMA", "SDK_MUX",
		"PROVIDER_PROVIDER", "PROVIDER_" + strings.ToUpper(strings.ReplaceAll(providerType, "-", "_")),
	}
	entries := env[:len(env):len(env)]
	for _, name := range names {
		entries = append(entries, "TF_LOG_"+name+"=off")
	}
	return environ.New(entries)
}
