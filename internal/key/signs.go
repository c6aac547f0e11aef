package key

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
)

// signs say which of a profile's words a document holds.
type signs struct {
	helper bool
	// loginSections are the INI sections that hold a login sign. Text before the first section is in "".
	loginSections []string
}

type search struct {
	digest [sha256.Size]byte
	words  string
}

// searched saves going through a bundle of certificates several times in each run.
var searched, _ = lru.New[search, signs](1024) // only a size below one is an error

func (r *Reader) signsInFile(digest [sha256.Size]byte, contents []byte) signs {
	key := search{digest, fmt.Sprintf("%q%q", r.profile.HelperSigns, r.profile.LoginSigns)}
	found, known := searched.Get(key)
	if !known {
		found = r.signsIn(contents)
		searched.Add(key, found)
	}
	return found
}

func (r *Reader) signsIn(contents []byte) signs {
	holdsAny := func(text string, words []string) bool {
		text = strings.ToLower(text)
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, strings.ToLower(word)) })
	}
	found, section := signs{helper: holdsAny(string(contents), r.profile.HelperSigns)}, ""
	for line := range strings.Lines(string(contents)) {
		line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff"))
		if header, ok := strings.CutPrefix(line, "["); ok {
			header, _, _ = strings.Cut(header, "]")
			section = strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(header), "profile "))
		} else if comment := strings.IndexAny(line, "#;") == 0; !comment && holdsAny(line, r.profile.LoginSigns) {
			found.loginSections = append(found.loginSections, section)
		}
	}
	return found
}

// noteLoginSettings sets NoLogin by the settings alone. A sign in a file may clear it later.
func (c *Context) noteLoginSettings() {
	p := c.reader.profile
	settings := p.LoginSettings
	if len(p.SectionSettings) > 0 {
		c.section = "default"
	}
	if i := slices.IndexFunc(p.SectionSettings, func(name string) bool { return len(c.valuesOf(name)) > 0 }); i >= 0 {
		c.section = c.valuesOf(p.SectionSettings[i])[0]
		if !isVariable(p.SectionSettings[i]) {
			settings = slices.DeleteFunc(slices.Clone(settings), isVariable)
		}
	}
	c.NoLogin = len(p.LoginSettings)+len(p.LoginSigns) > 0 && !c.has(settings)
}

func isVariable(setting string) bool { return strings.HasPrefix(setting, "$") }

// noteLoginFiles clears NoLogin if a file that the provider will read holds a login sign.
func (c *Context) noteLoginFiles() {
	r := c.reader
	names, replaced := r.defaultNames(), map[string]bool{}
	for _, entry := range r.profile.FileSettings {
		standard, setting, _ := strings.Cut(entry, "=")
		if values := c.valuesOf(setting); len(values) > 0 && !replaced[standard] {
			replaced[standard] = true
			names = slices.DeleteFunc(names, func(name string) bool { return name == r.expand(standard) })
			for _, value := range values {
				names = append(names, r.spellings(value)...)
			}
		}
	}
	for _, name := range names {
		if slices.ContainsFunc(r.look(name).signs.loginSections, func(section string) bool { return c.section == "" || section == c.section }) {
			c.NoLogin = false
		}
	}
}

// noteInline looks for signs in a document that is given in place of a file.
func (c *Context) noteInline(value string) {
	if strings.ContainsAny(value, "{\n") {
		c.Helper = c.Helper || c.reader.signsIn([]byte(value)).helper
	}
}
