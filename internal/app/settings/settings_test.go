package settings

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tfpool/tfpool/internal/limittest"
)

func load(t *testing.T, file string, flags ...string) (*Settings, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tfpool.hcl")
	if err := os.WriteFile(path, []byte(file), 0o644); err != nil {
		t.Fatal(err)
	}
	t.Setenv("TFPOOL_CONFIG", path)
	s := New()
	if err := s.Serve.Parse(flags); err != nil {
		t.Fatal(err)
	}
	return s, s.Load()
}

func TestAFlagBeatsAVariableBeatsTheFile(t *testing.T) {
	t.Setenv("TFPOOL_MAX_BACKENDS", "2")
	t.Setenv("TFPOOL_SHARE", "all")
	t.Setenv("TFPOOL_PROVIDER", "aws=/variable, hashicorp/tls=/tls")
	s, err := load(t, "\ufeffmax-backends = 3\r\nshare = \"none\"\r\nidle_timeout = \"1h\"\r\n"+
		"provider \"hashicorp/aws\" { path = \"/file\" }\nprovider \"Example.com/a/b\" { path = \"beside\" }", "--max-backends=1")
	if err != nil {
		t.Fatal(err)
	}
	if s.Proxy.MaxBackends != 1 || s.Proxy.Share != "all" || s.Proxy.IdleTimeout != time.Hour || s.Proxy.QueueTimeout != 20*time.Minute {
		t.Errorf("%+v", s.Proxy)
	}
	want := providerList{{"hashicorp/aws", "/variable"}, {"hashicorp/tls", "/tls"}, {"example.com/a/b", filepath.Join(filepath.Dir(s.file), "beside")}}
	if !slices.Equal(s.providers, want) {
		t.Errorf("%v", s.providers)
	}
}

func TestAProviderBlockChangesOnlyWhatItNames(t *testing.T) {
	s, err := load(t, `provider "registry.opentofu.org/hashicorp/aws" {
  max-age        = "1m"
  identity-files = ["~/more"]
}`, "--max-age=2h")
	if err != nil {
		t.Fatal(err)
	}
	aws := s.Profile("hashicorp/aws")
	if !aws.Portable || aws.MaxAge != time.Minute || !slices.Contains(aws.IdentityFiles, "~/more") || !slices.Contains(aws.IdentityFiles, "~/.aws/config") {
		t.Errorf("%+v", aws)
	}
	if other := s.Profile("a/b"); other.Portable || other.MaxAge != 2*time.Hour {
		t.Errorf("%+v", other)
	}
}

func TestErrorsGiveTheLineAndTheCure(t *testing.T) {
	for file, want := range map[string]string{
		"\nshare = \"some\"":                 "tfpool.hcl:2: share: not a share mode: use reads",
		"# comment\rshare = 1":               "tfpool.hcl:2: share: not a share mode",
		"share = all":                        "tfpool.hcl:1: share: not a constant: put text in double quotes",
		"max-backends = 1.5":                 "tfpool.hcl:1: max-backends: not a count",
		"max-memory = 512":                   "tfpool.hcl:1: max-memory: not a size",
		"max-memory = \"1,5GiB\"":            "tfpool.hcl:1: max-memory: not a size",
		"max-age = 5":                        "tfpool.hcl:1: max-age: not a duration",
		"max-age = null":                     "tfpool.hcl:1: max-age: not a single value",
		"max-age = \"1m\"\nmax_age = \"1m\"": "tfpool.hcl:2: max_age: set twice",
		"share = \"all":                      "tfpool.hcl:1",
		"providers {}":                       "tfpool.hcl:1: not a known block",
		"provider \"a b\" {}":                "tfpool.hcl:1: source address",
		"provider \"a\" {\nmax-calls = 0\n}": "tfpool.hcl:2: max-calls: not a count",
		"provider \"a\" {\nmax-calls-per-second = \"fast\"\n}": "tfpool.hcl:2: max-calls-per-second: not a rate: use a number",
		"provider \"external\" { max-calls = 1 }":              "tfpool.hcl:1: the CLI starts hashicorp/external itself",
		"provider \"a\" {\n portable = 1\n}":                   "tfpool.hcl:2: portable: not a switch",
		"provider \"a\" {\n helper-signs = 1\n}":               "tfpool.hcl:2: helper-signs: not a list",
		"provider \"a\" {\n movable = true\n}":                 "tfpool.hcl:2: movable: not a provider setting: use path,",
		"\xff\xfes\x00":                                        "save it as UTF-8",
		strings.Repeat("#", MaxFileSize+1):                     "over the size limit of 256 KiB",
	} {
		if _, err := load(t, file, "--max-backends=1"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: want %q, got %v", file, want, err)
		}
	}
}

func TestABadVariableIsNamedButNotQuoted(t *testing.T) {
	t.Setenv("TFPOOL_IDLE_TIMEOUT", "secret")
	if _, err := load(t, ""); err == nil || !strings.Contains(err.Error(), "TFPOOL_IDLE_TIMEOUT: not a duration") || strings.Contains(err.Error(), "secret") {
		t.Error(err)
	}
}

func TestAProfileAppliesUnderEveryNameOfItsProvider(t *testing.T) {
	s, err := load(t, `provider "gavinbunney/kubectl" { unpooled = true }`)
	if err != nil {
		t.Fatal(err)
	}
	if twin := s.Profile("alekc/kubectl"); !twin.Unpooled || !twin.Portable {
		t.Errorf("%+v", twin)
	}
	if stranger := s.Profile("someone/kubectl"); stranger.Unpooled || stranger.Portable {
		t.Errorf("%+v", stranger)
	}
}

func TestTheLargestSettingsFile(t *testing.T) {
	limittest.BothSides(t, "a settings file", 256<<10, 8<<20, func(size int) bool {
		const line = "max-backends = 3"
		s, err := load(t, line+strings.Repeat(" ", size-len(line)))
		if err != nil && !strings.Contains(err.Error(), "size limit of 256 KiB") {
			t.Error(err)
		}
		return err == nil && s.Proxy.MaxBackends == 3
	})
}

func TestLimitsAloneDoNotVouchForAProvider(t *testing.T) {
	s, err := load(t, "provider \"a/limited\" {\nmax-calls = 2\nmax-calls-per-second = 0.5\n}\nprovider \"a/empty\" {}\nprovider \"a/both\" {\nmax-calls = 2\nportable = true\n}")
	if err != nil {
		t.Fatal(err)
	}
	if p := s.Profile("a/limited"); p.Vouched || p.MaxCalls != 2 || p.MaxCallsPerSecond != 0.5 {
		t.Errorf("%+v", p)
	}
	if !s.Profile("a/empty").Vouched || !s.Profile("a/both").Vouched {
		t.Error("any other block vouches")
	}
}
