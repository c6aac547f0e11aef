package profile

import (
	"slices"
	"strings"
	"time"

	"github.com/tfpool/tfpool/internal/reattach"
)

// published is one provider, on either public registry.
type published struct {
	name       string
	namespaces []string
	profile    Profile
}

var official = []string{"hashicorp", "opentofu"}

var builtin = []published{
	{"aws", official, aws},
	{"azuread", official, azuread},
	{"azurerm", official, azurerm},
	{"docker", []string{"kreuzwerker"}, docker},
	{"external", official, runsPrograms},
	{"github", []string{"integrations", "hashicorp"}, github},
	{"google", official, google},
	{"google-beta", official, google},
	{"grafana", []string{"grafana"}, grafana},
	{"helm", official, helm},
	{"http", official, http},
	{"keycloak", []string{"keycloak", "mrparkers"}, keycloak},
	{"kubectl", []string{"gavinbunney", "alekc"}, kubectl},
	{"kubernetes", official, kubernetes},
	{"null", official, stateless},
	{"postgresql", []string{"cyrilgdn"}, postgresql},
	{"random", official, stateless},
	{"shell", []string{"scottwinkler"}, runsPrograms},
	{"time", official, stateless},
	{"tls", official, stateless},
	{"vault", official, vault},
}

// stateless providers open no file and hold no token. Their age is limited only
// because the plugin framework leaks a little memory in each call.
var stateless = Profile{Portable: true, CachesNoReads: true, MaxAge: time.Hour, ReplyVersions: anyVersion}

const anyVersion = ">= 0.0.0"

// http is private: its requests may have side effects, so they must never be repeated.
var http = Profile{Private: true, Portable: true, CachesNoReads: true, ReplyVersions: anyVersion}

// runsPrograms is for providers whose job is to run the user's programs. Those may
// count on the CLI being their provider's parent, and on ending with it.
var runsPrograms = Profile{Unpooled: true}

// Builtin returns a copy of the profile that ships for a provider, or the zero Profile.
func Builtin(source reattach.Source) Profile {
	i := indexOf(source)
	if i < 0 {
		return Profile{}
	}
	p := builtin[i].profile
	p.Vouched = true
	for _, list := range append(p.lists(), &p.UnvalidatedAttributes, &p.PublicAttributes) {
		*list = slices.Clone(*list)
	}
	return p
}

// IsPortableAsShipped reports whether a provider has a built-in profile that is portable.
func IsPortableAsShipped(source reattach.Source) bool {
	i := indexOf(source)
	return i >= 0 && builtin[i].profile.Portable
}

// Names returns every address that a provider is known to be published under.
func Names(source reattach.Source) (names []reattach.Source) {
	i := indexOf(source)
	if i < 0 {
		return []reattach.Source{source}
	}
	for _, namespace := range builtin[i].namespaces {
		names = append(names, reattach.Source(namespace+"/"+builtin[i].name))
	}
	return names
}

func indexOf(source reattach.Source) int {
	namespace, name, _ := strings.Cut(string(source), "/")
	return slices.IndexFunc(builtin, func(p published) bool { return p.name == name && slices.Contains(p.namespaces, namespace) })
}
