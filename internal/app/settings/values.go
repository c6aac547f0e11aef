package settings

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tfpool/tfpool/internal/reattach"
)

// The errors here give the cure. Their callers say where the value stood.

type choice struct {
	value *string
	what  string
	among []string
}

func (c choice) Type() string   { return "choice" }
func (c choice) String() string { return *c.value }

func (c choice) Set(text string) error {
	if last := len(c.among) - 1; !slices.Contains(c.among, text) {
		return fmt.Errorf("not %s: use %s or %s", c.what, strings.Join(c.among[:last], ", "), c.among[last])
	}
	*c.value = text
	return nil
}

type addressValue string

func (v *addressValue) Type() string   { return "address" }
func (v *addressValue) String() string { return string(*v) }

func (v *addressValue) Set(text string) error {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		port = text
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return errors.New("not an address: use a port such as 9464 for loopback, or 0.0.0.0:9464 for all interfaces")
	}
	*v = addressValue(net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	return nil
}

type switchValue bool

func (v *switchValue) Type() string   { return "bool" }
func (v *switchValue) String() string { return strconv.FormatBool(bool(*v)) }

// IsBoolFlag keeps a default of false out of the help.
func (v *switchValue) IsBoolFlag() bool { return true }

func (v *switchValue) Set(text string) error {
	on, err := strconv.ParseBool(text)
	if err != nil {
		return errors.New("not a switch: use true or false, or 1 or 0")
	}
	*v = switchValue(on)
	return nil
}

type pidValue string

func (v *pidValue) Type() string   { return "pid" }
func (v *pidValue) String() string { return string(*v) }

func (v *pidValue) Set(text string) error {
	if pid, err := strconv.ParseInt(text, 10, 32); text != "own" && (err != nil || pid < 1) {
		return errors.New(`not a process id: use a number such as 1, or "own"`)
	}
	*v = pidValue(text)
	return nil
}

type countValue int

func (v *countValue) Type() string   { return "count" }
func (v *countValue) String() string { return strconv.Itoa(int(*v)) }

func (v *countValue) Set(text string) error {
	count, err := strconv.ParseInt(text, 10, 32)
	if err != nil || count < 1 {
		return errors.New("not a count: use a whole number of at least 1")
	}
	*v = countValue(count)
	return nil
}

type sizeValue int64

func (v *sizeValue) Type() string { return "size" }

func (v *sizeValue) String() string {
	if *v == 0 {
		return ""
	}
	return humanize.IBytes(uint64(*v))
}

func (v *sizeValue) Set(text string) error {
	size, err := humanize.ParseBytes(text)
	if err != nil || size < 1<<20 || size > 1<<60 || strings.Contains(text, ",") { // "1,5GiB" would be read as 15
		return errors.New("not a size of at least 1MiB: use a number with a unit, such as 512MiB or 1.5GiB")
	}
	*v = sizeValue(size)
	return nil
}

type durationValue time.Duration

func (v *durationValue) Type() string { return "duration" }

func (v *durationValue) String() string {
	if *v == 0 {
		return ""
	}
	return time.Duration(*v).String()
}

func (v *durationValue) Set(text string) error {
	duration, err := time.ParseDuration(text)
	if err != nil || duration <= 0 {
		return errors.New("not a duration: use a number above zero with a unit, such as 90s, 15m or 2h")
	}
	*v = durationValue(duration)
	return nil
}

type nameList []string

func (l *nameList) Type() string   { return "names" }
func (l *nameList) String() string { return strings.Join(*l, ",") }

func (l *nameList) Set(text string) error {
	for name := range strings.SplitSeq(text, ",") {
		name = strings.TrimSpace(name)
		if name == "*" || strings.ContainsAny(strings.TrimSuffix(name, "*"), "*= \t") {
			return errors.New("not names of variables: separate them with commas, and use * only after a prefix, as in BUILD_*")
		}
		if name != "" {
			*l = append(*l, name)
		}
	}
	return nil
}

type namedProvider struct {
	source reattach.Source
	path   string
}

type providerList []namedProvider

func (l *providerList) Type() string   { return "provider" }
func (l *providerList) String() string { return "" }

func (l *providerList) Set(text string) error {
	address, path, _ := strings.Cut(text, "=")
	if path == "" {
		return errors.New("not SOURCE=PATH: write it as in hashicorp/aws=/path/to/terraform-provider-aws")
	}
	source, err := reattach.ParseSource(address)
	if err != nil {
		return err
	}
	if l.has(source) {
		return fmt.Errorf("%s is named twice, and one address can serve only one program: remove one", source)
	}
	*l = append(*l, namedProvider{source, path})
	return nil
}

func (l *providerList) has(source reattach.Source) bool {
	return slices.ContainsFunc(*l, func(named namedProvider) bool { return named.source == source })
}
