package environ

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

// inPaths are the variables whose values become parts of the paths in tfpool's messages.
var inPaths = []string{"TF_DATA_DIR", "TF_WORKSPACE", "TF_CLI_CONFIG_FILE", "TERRAFORM_CONFIG", "XDG_CONFIG_HOME"}

// Conceal replaces the value of each inPaths variable with "$NAME" where it appears in a
// path in message, so that messages do not reveal the environment.
func (e Environ) Conceal(message string) string {
	for _, name := range inPaths {
		if value := strings.TrimRight(e.Get(name), "/"); value != "" && utf8.ValidString(value) {
			before := "/"
			if strings.HasPrefix(value, "/") {
				before = ""
			}
			message = regexp.MustCompile(regexp.QuoteMeta(before+value)+`($|[/ :"])`).ReplaceAllString(message, before+"$$"+name+"$1")
		}
	}
	return message
}
