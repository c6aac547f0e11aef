package caller

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
)

// traits are the inherited attributes that limit a process's permissions or speed, and
// that tfpool cannot set for a backend. Each is read by matching a pattern in a file under
// /proc/PID.
var traits = []struct {
	name, file string
	pattern    *regexp.Regexp
}{
	{"groups", "status", regexp.MustCompile(`(?m)^(?:Gid|Groups):(.*)$`)},
	{"capabilities", "status", regexp.MustCompile(`(?m)^(?:CapEff|NoNewPrivs):(.*)$`)},
	{"CPUs", "status", regexp.MustCompile(`(?m)^Cpus_allowed_list:(.*)$`)},
	// Go raises its own soft limit on open files, so only the hard one is compared.
	{"resource limits", "limits", regexp.MustCompile(`(?m)^Max (?:cpu time|file size|data size|address space|processes|open files +\S+)(.*)$`)},
	{"nice values", "stat", regexp.MustCompile(`\) (?:\S+ ){16}(\S+)[^)]*$`)},
}

// DiffersFromSelf returns the name of a trait in which a process differs from this one, or "".
func DiffersFromSelf(pid int) string {
	texts := map[string]string{}
	read := func(process, file string) string {
		path := "/proc/" + process + "/" + file
		if _, known := texts[path]; !known {
			text, _ := os.ReadFile(path)
			texts[path] = string(text)
		}
		return texts[path]
	}
	for _, trait := range traits {
		valueIn := func(process string) (value []string) {
			for _, match := range trait.pattern.FindAllStringSubmatch(read(process, trait.file), -1) {
				value = append(value, strings.Fields(match[1])...)
			}
			return value
		}
		if !slices.Equal(valueIn(fmt.Sprint(pid)), valueIn("self")) {
			return trait.name
		}
	}
	return ""
}

// HasTerminal reports whether a process has a controlling terminal, on which its children could prompt.
func HasTerminal(pid int) bool {
	stat, err := statOf(pid)
	return err == nil && stat.TTY != 0
}
