package key

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tfpool/tfpool/internal/environ"
	"github.com/tfpool/tfpool/internal/profile"
)

// tokenShare is the part of a token's life in which its backend takes new sessions.
const tokenShare = 10

// has reports whether the caller has one of a profile's settings. Each is an "attribute"
// or a "$VARIABLE", perhaps with "=value" or "=prefix*". Without, any value but false counts.
func (c *Context) has(settings []string) bool {
	return slices.ContainsFunc(settings, func(setting string) bool {
		name, pattern, _ := strings.Cut(setting, "=")
		return slices.ContainsFunc(c.valuesOf(name), func(value string) bool {
			return pattern == "" && value != "false" || environ.Matches([]string{pattern}, value)
		})
	})
}

// valuesOf leaves out empty values. A block's name stands for all that is in it.
func (c *Context) valuesOf(name string) (found []string) {
	if pattern, ok := strings.CutPrefix(name, "$"); ok {
		found = c.reader.caller.Env.Values(pattern)
	} else {
		for _, s := range c.config {
			if environ.Matches([]string{name, name + ".*"}, s.Attribute()) {
				found = append(found, string(s.Text))
			}
		}
	}
	return slices.DeleteFunc(found, func(value string) bool { return value == "" })
}

// MaxAge is how long a backend that was configured in the context takes new sessions.
func (c *Context) MaxAge() time.Duration {
	p := c.reader.profile
	age := cmp.Or(p.MaxAge, profile.DefaultMaxAge)
	if lifetime := c.tokenLifetime(); lifetime > 0 {
		age = min(age, lifetime/tokenShare)
	}
	return age
}

func (c *Context) tokenLifetime() time.Duration {
	for _, name := range c.reader.profile.TokenLifetimeSettings {
		for _, value := range c.valuesOf(name) {
			if seconds, err := strconv.ParseUint(value, 10, 32); err == nil && seconds > 0 {
				return time.Duration(seconds) * time.Second
			}
		}
	}
	return c.reader.profile.TokenLifetime
}
