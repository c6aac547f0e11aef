package audit

import (
	"regexp"

	"github.com/tfpool/tfpool/internal/environ"
)

// systemFiles are read by nearly any program, and say nothing of whom it acts as. A name may end in "*".
var systemFiles = []string{
	"/proc/*", "/sys/*", "/dev/null", "/dev/urandom", "/dev/random", "/dev/tty", "/dev/std*", "/dev/fd/*",
	// The dynamic loader.
	"/etc/ld.so.*", "/etc/ld-musl-*", "/lib/*", "/lib64/*", "/usr/lib/*", "/usr/lib64/*",
	// Names of hosts, services and users.
	"/etc/hosts", "/etc/host.conf", "/etc/resolv.conf", "/etc/nsswitch.conf", "/etc/gai.conf", "/etc/mdns.allow",
	"/etc/services", "/etc/protocols", passwd, "/etc/group", "/var/run/nscd/*", "/run/nscd/*", "/run/systemd/userdb*", "/run/systemd/resolve/*",
	// Time zones, media types and the system's name.
	"/etc/localtime", "/etc/zoneinfo*", "/usr/share/zoneinfo*", "/usr/share/lib/zoneinfo*", "/usr/share/locale/*",
	"/etc/mime.types", "/etc/apache2/mime.types", "/etc/apache/mime.types", "/etc/httpd/conf/mime.types", "/usr/share/mime/*", "/usr/local/share/mime/*",
	"/etc/os-release",
}

const passwd = "/etc/passwd"

// library matches what the dynamic loader looks for along a program's own search path.
var library = regexp.MustCompile(`/lib[^/]*\.so(\.[0-9]+)*$`)

func isSystemFile(path string) bool {
	return environ.Matches(systemFiles, path) || library.MatchString(path)
}
