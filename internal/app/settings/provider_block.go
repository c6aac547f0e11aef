package settings

import (
	"errors"
	"fmt"
	"maps"
	"slices"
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
	if _, twice := s.overrides[source]; twice {
		return hclfile.At(block.DefRange(), fmt.Errorf("a second block for %s: merge the two", source))
	}
	s.overrides[source], s.written[source] = nil, nil // even an empty block vouches for the provider
	return eachAttribute(block.Body, func(name string, value cty.Value) error {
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
