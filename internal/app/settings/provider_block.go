package settings

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apparentlymart/go-versions/versions"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/tfpool/tfpool/internal/hclfile"
	"github.com/tfpool/tfpool/internal/profile"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/workspace"
)

type override = func(*profile.Profile)

// profileFields turns each attribute of a provider block into a change of the profile.
var profileFields = map[string]func(cty.Value) (override, error){
	"unpooled":                boolField(func(p *profile.Profile) *bool { return &p.Unpooled }),
	"private":                 boolField(func(p *profile.Profile) *bool { return &p.Private }),
	"token-lifetime":          durationField(func(p *profile.Profile) *time.Duration { return &p.TokenLifetime }),
	"token-lifetime-settings": listField(func(p *profile.Profile) *[]string { return &p.TokenLifetimeSettings }),
	"helper-settings":         listField(func(p *profile.Profile) *[]string { return &p.HelperSettings }),
	"private-settings":        listField(func(p *profile.Profile) *[]string { return &p.PrivateSettings }),
	"private-types":           listField(func(p *profile.Profile) *[]string { return &p.PrivateTypes }),
	"portable":                boolField(func(p *profile.Profile) *bool { return &p.Portable }),
	"caches-no-reads":         boolField(func(p *profile.Profile) *bool { return &p.CachesNoReads }),
	"imports-one-type":        boolField(func(p *profile.Profile) *bool { return &p.ImportsOneType }),
	"max-age":                 durationField(func(p *profile.Profile) *time.Duration { return &p.MaxAge }),
	"identity-files":          listField(func(p *profile.Profile) *[]string { return &p.IdentityFiles }),
	"required-files":          listField(func(p *profile.Profile) *[]string { return &p.RequiredFiles }),
	"helper-signs":            listField(func(p *profile.Profile) *[]string { return &p.HelperSigns }),
	"rotating-variables":      listField(func(p *profile.Profile) *[]string { return &p.RotatingVariables }),
	"rotating-attributes":     listField(func(p *profile.Profile) *[]string { return &p.RotatingAttributes }),
	"secret-variables":        listField(func(p *profile.Profile) *[]string { return &p.SecretVariables }),
	"ignored-variables":       listField(func(p *profile.Profile) *[]string { return &p.IgnoredVariables }),
	"login-settings":          listField(func(p *profile.Profile) *[]string { return &p.LoginSettings }),
	"file-settings":           listField(func(p *profile.Profile) *[]string { return &p.FileSettings }),
	"login-signs":             listField(func(p *profile.Profile) *[]string { return &p.LoginSigns }),
	"section-settings":        listField(func(p *profile.Profile) *[]string { return &p.SectionSettings }),
	"credential-variables":    listField(func(p *profile.Profile) *[]string { return &p.CredentialVariables }),
	"reply-versions":          constraintField(func(p *profile.Profile) *string { return &p.ReplyVersions }),
	"reply-variables":         listField(func(p *profile.Profile) *[]string { return &p.ReplyVariables }),
	"unvalidated-attributes":  listField(func(p *profile.Profile) *[]string { return &p.UnvalidatedAttributes }),
	"public-attributes":       listField(func(p *profile.Profile) *[]string { return &p.PublicAttributes }),
	"max-calls":               maxCallsField,
	"max-calls-per-second":    callRateField,
	"directory-types":         listField(func(p *profile.Profile) *[]string { return &p.DirectoryTypes }),
}

func (s *Settings) loadProviderBlock(block *hclsyntax.Block) error {
	if block.Type != "provider" || len(block.Labels) != 1 {
		return hclfile.At(block.DefRange(), errors.New(`not a known block: write provider "hashicorp/aws" { ... }`))
	}
	if len(block.Body.Blocks) > 0 {
		return hclfile.At(block.Body.Blocks[0].DefRange(), errors.New("a provider block holds no blocks: write NAME = VALUE"))
	}
	source, err := reattach.ParseSource(block.Labels[0])
	if err != nil {
		return hclfile.At(block.DefRange(), err)
	}
	if _, known := s.written[source]; !known {
		s.written[source] = nil
	}
	if err := s.readProviderBlock(source, block.Body); err != nil {
		return err
	}
	limits := 0
	for name := range block.Body.Attributes {
		if strings.HasPrefix(strings.ReplaceAll(name, "_", "-"), "max-calls") {
			limits++
		}
	}
	if limits == 0 || limits < len(block.Body.Attributes) { // even an empty block vouches for the provider
		s.overrides[source] = append(s.overrides[source], func(p *profile.Profile) { p.Vouched = true })
	} else {
		s.written[source] = append(s.written[source], "only limits")
	}
	if limits > 0 && s.Profile(source).Unpooled && !s.providers.has(source) {
		return hclfile.At(block.DefRange(), fmt.Errorf("the CLI starts %s itself, so no limit would hold: add unpooled = false and private = true", source))
	}
	return nil
}

// readProviderBlock adds to what earlier blocks for the same provider have said.
func (s *Settings) readProviderBlock(source reattach.Source, body *hclsyntax.Body) error {
	return eachAttribute(body, func(name string, value cty.Value) error {
		if name == "path" {
			path, err := textOf(value)
			if err != nil || s.providers.has(source) {
				return err
			}
			return s.providers.Set(string(source) + "=" + s.besideFile(path))
		}
		if name == "version" {
			version, _ := textOf(value)
			if _, err := versions.ParseVersion(version); err != nil || strings.Count(version, ".") < 2 {
				return errors.New(`not a version: write it as in a lock file, such as "6.46.0"`)
			}
			s.versions[source] = version
			return nil
		}
		field := profileFields[name]
		if field == nil {
			return fmt.Errorf("not a provider setting: use path, version, %s", strings.Join(slices.Sorted(maps.Keys(profileFields)), ", "))
		}
		change, err := field(value)
		s.overrides[source] = append(s.overrides[source], change)
		s.written[source] = append(s.written[source], name+"="+value.GoString())
		return err
	})
}

func boolField(field func(*profile.Profile) *bool) func(cty.Value) (override, error) {
	return func(value cty.Value) (override, error) {
		text, _ := textOf(value)
		if text != "true" && text != "false" {
			return nil, errors.New("not a switch: use true or false")
		}
		return func(p *profile.Profile) { *field(p) = text == "true" }, nil
	}
}

func durationField(field func(*profile.Profile) *time.Duration) func(cty.Value) (override, error) {
	return func(value cty.Value) (override, error) {
		text, _ := textOf(value)
		var duration durationValue
		err := duration.Set(text)
		return func(p *profile.Profile) { *field(p) = time.Duration(duration) }, err
	}
}

func maxCallsField(value cty.Value) (override, error) {
	text, _ := textOf(value)
	var count countValue
	err := count.Set(text)
	return func(p *profile.Profile) { p.MaxCalls = int(count) }, err
}

func callRateField(value cty.Value) (override, error) {
	text, _ := textOf(value)
	rate, err := strconv.ParseFloat(text, 64)
	if err != nil || !(rate >= 0.001 && rate <= 1e6) {
		return nil, errors.New("not a rate: use a number from 0.001 to 1000000, such as 20, or 0.5 for one call in two seconds")
	}
	return func(p *profile.Profile) { p.MaxCallsPerSecond = rate }, nil
}

func constraintField(field func(*profile.Profile) *string) func(cty.Value) (override, error) {
	return func(value cty.Value) (override, error) {
		text, _ := textOf(value)
		if _, err := workspace.Meets("0.0.0", text); err != nil || text == "" {
			return nil, errors.New(`not a version constraint: write it as in required_providers, such as ">= 2.0"`)
		}
		return func(p *profile.Profile) { *field(p) = text }, nil
	}
}

// listField adds to the built-in list, so that naming one file cannot drop another from the key.
func listField(field func(*profile.Profile) *[]string) func(cty.Value) (override, error) {
	return func(value cty.Value) (override, error) {
		items, err := namesOf(value)
		return func(p *profile.Profile) { *field(p) = slices.Concat(*field(p), items) }, err
	}
}
