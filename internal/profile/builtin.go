package profile

import "time"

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
	{"github", []string{"integrations", "hashicorp"}, github},
	{"google", official, google},
	{"google-beta", official, google},
	{"grafana", []string{"grafana"}, grafana},
	{"helm", official, helm},
	{"http", official, stateless},
	{"keycloak", []string{"keycloak", "mrparkers"}, keycloak},
	{"kubectl", []string{"gavinbunney", "alekc"}, kubectl},
	{"kubernetes", official, kubernetes},
	{"null", official, stateless},
	{"postgresql", []string{"cyrilgdn"}, postgresql},
	{"random", official, stateless},
	{"time", official, stateless},
	{"tls", official, stateless},
	{"vault", official, vault},
}

// stateless providers open no file and hold no token. The age only bounds the framework's leak.
var stateless = Profile{Portable: true, CachesNoReads: true, MaxAge: time.Hour}
