package key

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/environ"
	"github.com/tfpool/tfpool/internal/profile"
	"github.com/tfpool/tfpool/internal/protocol"
)

var (
	aws    = profile.Builtin("hashicorp/aws")
	hasher = NewHasher()
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run is a caller in a new directory. Files under "~/" go into a home that all runs of a test share.
type run struct {
	env    []string
	files  map[string]string
	config string
}

func stringsOf(t *testing.T, config string) (found []protocol.String) {
	if config != "" {
		check(t, protocol.JSONStrings([]byte(config), func(s protocol.String) { found = append(found, s.Clone()) }))
	}
	return found
}

func (r run) reader(t *testing.T, home string) *Reader {
	dir := t.TempDir()
	for name, contents := range r.files {
		path := filepath.Join(dir, name)
		if rest, ok := strings.CutPrefix(name, "~/"); ok {
			path = filepath.Join(home, rest)
		}
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		check(t, os.WriteFile(path, []byte(contents), 0o644))
	}
	info, err := os.Stat(dir)
	check(t, err)
	env := append([]string{"PWD=" + dir, "HOME=" + home}, r.env...)
	for i := range env {
		env[i] = strings.ReplaceAll(env[i], "<home>", home)
	}
	return NewReader(&caller.Caller{Dir: dir, DirInfo: info, Env: environ.New(env)}, "hashicorp/aws", &aws)
}

func (r run) context(t *testing.T, home string) *Context {
	return r.reader(t, home).Read(Portable, stringsOf(t, r.config))
}

func (r run) key(t *testing.T, home string) string {
	return hasher.Configured(r.context(t, home), []byte(r.config))
}

type files = map[string]string

func TestWhatAPortableKeyHolds(t *testing.T) {
	rotating := `{"assume_role_with_web_identity": [{"web_identity_token_file": "~/token"}]}`
	for name, test := range map[string]struct {
		one, other run
		equal      bool
	}{
		"per-run noise":          {run{env: []string{"TF_VAR_a=1", "SHLVL=1", "TFPOOL_DIR=a"}}, run{env: []string{"WORKSPACE=b"}}, true},
		"order of variables":     {run{env: []string{"A=1", "B=2"}}, run{env: []string{"B=2", "A=1", "A=ignored"}}, true},
		"a variable":             {run{env: []string{"A=1"}}, run{env: []string{"A=2"}}, false},
		"an empty variable":      {run{env: []string{"A="}}, run{}, false},
		"a secret variable":      {run{env: []string{"AWS_SESSION_TOKEN=1"}}, run{env: []string{"AWS_SESSION_TOKEN=2"}}, false},
		"an unnamed file":        {run{files: files{"a": "1"}}, run{files: files{"a": "2"}}, true},
		"an equal named file":    {run{config: `"a/b"`, files: files{"a/b": "1"}}, run{config: `"a/b"`, files: files{"a/b": "1"}}, true},
		"a named file":           {run{config: `"a"`, files: files{"a": "1"}}, run{config: `"a"`, files: files{"a": "2"}}, false},
		"an absent file":         {run{config: `"a"`}, run{config: `"a"`, files: files{"a": ""}}, false},
		"a default file":         {run{}, run{files: files{"~/.aws/config": ""}}, false},
		"a cached login":         {run{files: files{"~/.aws/sso/cache/x.json": "1"}}, run{files: files{"~/.aws/sso/cache/x.json": "2"}}, false},
		"a file under ~":         {run{config: `"~/a"`, files: files{"~/a": "1"}}, run{config: `"~/a"`, files: files{"~/a": "2"}}, false},
		"a file under $HOME":     {run{config: `"${HOME}/a"`, files: files{"~/a": "1"}}, run{config: `"${HOME}/a"`, files: files{"~/a": "2"}}, false},
		"a variable's file":      {run{env: []string{"A=a"}, files: files{"a": "1"}}, run{env: []string{"A=a"}, files: files{"a": "2"}}, false},
		"a file in a list":       {run{env: []string{"A=x:a"}, files: files{"a": "1"}}, run{env: []string{"A=x:a"}, files: files{"a": "2"}}, false},
		"the CLI's log":          {run{env: []string{"TF_LOG_PATH=log"}, files: files{"log": "1"}}, run{env: []string{"TF_LOG_PATH=log"}}, true},
		"a rotating attribute":   {run{config: rotating, files: files{"~/token": "1"}}, run{config: rotating, files: files{"~/token": "2"}}, false},
		"a rotating token":       {run{env: []string{"AWS_WEB_IDENTITY_TOKEN_FILE=<home>/t"}, files: files{"~/t": "1"}}, run{env: []string{"AWS_WEB_IDENTITY_TOKEN_FILE=<home>/t"}, files: files{"~/t": "2"}}, false},
		"a rewritten large file": {run{config: `"~/a"`, files: files{"~/a": strings.Repeat("1", MaxSmallFile+1)}}, run{config: `"~/a"`, files: files{"~/a": strings.Repeat("1", MaxSmallFile+2)}}, false},
	} {
		home := t.TempDir()
		if equal := test.one.key(t, home) == test.other.key(t, home); equal != test.equal {
			t.Errorf("%s: equal keys: %t", name, equal)
		}
	}
}

func TestWhatPinsAKey(t *testing.T) {
	for name, test := range map[string]struct {
		run
		want Width
	}{
		"a word":                      {run{config: `{"region": "us-west-1", "url": "http://a/b"}`}, Portable},
		"an attribute's name":         {run{config: `{"policy": 1}`, files: files{"policy/a": ""}}, Portable},
		"a file that can be copied":   {run{config: `"./a/b"`, files: files{"a/b": ""}}, Portable},
		"a dot on PATH":               {run{env: []string{"PATH=/bin:."}}, Portable},
		"a missing path":              {run{config: `"./a"`}, Pinned},
		"a directory":                 {run{config: `"a"`, files: files{"a/b": ""}}, Pinned},
		"a variable's directory":      {run{env: []string{"A=a"}, files: files{"a/b": ""}}, Pinned},
		"a map key":                   {run{config: `{"a/c": 1}`, files: files{"a/b": ""}}, Pinned},
		"a name that leaves":          {run{config: `"../a"`, files: files{"../a": ""}}, Pinned},
		"a name that doubles back":    {run{config: `"a/../b"`, files: files{"a/x": "", "b": ""}}, Pinned},
		"a file too large to copy":    {run{config: `"a"`, files: files{"a": strings.Repeat("1", MaxSmallFile+1)}}, Pinned},
		"a variable that is left out": {run{config: `"$PWD/a"`}, Pinned},
		"a relative rotating token":   {run{env: []string{"AWS_WEB_IDENTITY_TOKEN_FILE=t"}, files: files{"t": ""}}, Pinned},
	} {
		if got := test.context(t, t.TempDir()).Width; got != test.want {
			t.Errorf("%s: %v", name, got)
		}
	}
}

func TestWhereTheIdentityComesFrom(t *testing.T) {
	const keys = "aws_access_key_id = a\n"
	inEnvironment := []string{"AWS_ACCESS_KEY_ID=a"}
	for name, test := range map[string]struct {
		run
		helper, noLogin bool
	}{
		"nothing":                         {run{}, false, true},
		"keys in the block":               {run{config: `{"access_key": "a"}`}, false, false},
		"keys in the environment":         {run{env: inEnvironment}, false, false},
		"keys that a profile overrules":   {run{env: inEnvironment, config: `{"profile": "p"}`}, false, true},
		"keys in the default section":     {run{files: files{"~/.aws/credentials": "\ufeff[default]\r\n" + keys}}, false, false},
		"keys in another section":         {run{files: files{"~/.aws/credentials": "[default]\n[p]\n" + keys}}, false, true},
		"keys that are commented out":     {run{files: files{"~/.aws/credentials": "[default]\n# " + keys}}, false, true},
		"keys in the chosen section":      {run{env: []string{"AWS_PROFILE=p"}, files: files{"~/.aws/config": "[profile p]\n" + keys}}, false, false},
		"keys in a named file":            {run{env: []string{"AWS_SHARED_CREDENTIALS_FILE=k"}, files: files{"k": "[default]\n" + keys}}, false, false},
		"keys in a file of the block":     {run{config: `{"shared_credentials_files": ["k"]}`, files: files{"k": "[default]\n" + keys}}, false, false},
		"keys in a file that is replaced": {run{env: []string{"AWS_SHARED_CREDENTIALS_FILE=/dev/null"}, files: files{"~/.aws/credentials": "[default]\n" + keys}}, false, true},
		"keys in a file that is not read": {run{env: []string{"OTHER=k"}, files: files{"k": "[default]\n" + keys}}, false, true},
		"a program":                       {run{env: inEnvironment, files: files{"~/.aws/config": "Credential_Process = x"}}, true, false},
		"an agent":                        {run{env: []string{"AWS_CONTAINER_CREDENTIALS_FULL_URI=x"}}, true, true},
		"a file too large to search":      {run{env: inEnvironment, files: files{"~/.aws/config": strings.Repeat("#", MaxSmallFile+1)}}, true, false},
	} {
		if c := test.context(t, t.TempDir()); c.Helper != test.helper || c.NoLogin != test.noLogin {
			t.Errorf("%s: helper: %t, no login: %t", name, c.Helper, c.NoLogin)
		}
	}
}

func TestTheTrustedAuthoritiesCount(t *testing.T) {
	home := t.TempDir()
	r := run{env: []string{"SSL_CERT_DIR=/none:<home>/certs"}, files: files{"~/certs/ca.pem": "1"}}
	before := r.key(t, home)
	r.files = nil
	if r.key(t, home) != before {
		t.Error("the key changed by itself")
	}
	check(t, os.Remove(home+"/certs/ca.pem"))
	if r.key(t, home) == before {
		t.Error("a removed authority does not count")
	}
}

func TestATokenThatRotatesIsNoChangeOfIdentity(t *testing.T) {
	home := t.TempDir()
	c := run{env: []string{"AWS_WEB_IDENTITY_TOKEN_FILE=<home>/t"}, files: files{"~/t": "1"}}.context(t, home)
	check(t, os.WriteFile(home+"/t", []byte("2"), 0o644))
	if c.IdentityChanged("acme/widgets") != "" || !c.ChangedInPlace() {
		t.Errorf("changed: %q, in place: %t", c.IdentityChanged("acme/widgets"), c.ChangedInPlace())
	}
}

func TestWhichCallsNeedTheDirectory(t *testing.T) {
	c := run{config: `"./creds"`, files: files{"creds": "", "files/a": ""}}.context(t, t.TempDir())
	for arguments, want := range map[string]bool{
		`"10.0.0.0/16"`: false, `"./creds"`: false, `"/etc/hosts"`: false, `{"files": ""}`: false,
		`"files/new"`: true, `"./new"`: true, `["../x"]`: true, `"."`: true,
	} {
		if got := c.NeedsDirectory("aws_vpc", stringsOf(t, arguments)); got != want {
			t.Errorf("%s: %t", arguments, got)
		}
	}
	if !c.NeedsDirectory("aws_s3_object", nil) {
		t.Error("a listed type does not")
	}
}

func TestFilesThatCannotBeReadNeverHang(t *testing.T) {
	home := t.TempDir()
	check(t, syscall.Mkfifo(home+"/fifo", 0o600))
	check(t, os.WriteFile(home+"/huge", nil, 0o600))
	check(t, os.Truncate(home+"/huge", 10<<30))
	for name, opaque := range map[string]bool{"~/fifo": true, "~/huge": false, "/dev/zero": false, "/dev/stdout": false} {
		if got := (run{config: `"` + name + `"`}).context(t, home).Opaque; got != opaque {
			t.Errorf("%s: opaque: %t", name, got)
		}
	}
}

func TestChangesAfterTheReading(t *testing.T) {
	home := t.TempDir()
	c := run{config: `["~/a", "~/new"]`, files: files{"~/a": "1"}}.context(t, home)
	expect := func(changed string, touched bool) {
		t.Helper()
		if got := strings.TrimPrefix(c.IdentityChanged("acme/widgets"), home); got != changed || c.RewrittenInPlace() != touched {
			t.Errorf("changed: %q, touched: %t", got, c.RewrittenInPlace())
		}
	}
	expect("", false)
	check(t, os.WriteFile(home+"/b", []byte("1"), 0o644))
	check(t, os.Rename(home+"/b", home+"/a"))
	expect("", true)
	check(t, os.WriteFile(home+"/new", nil, 0o644))
	expect("/new", true)
	check(t, os.Remove(home+"/a"))
	expect("/a", true)
}

// Whatever the runs, those with one key get the same process: variables, directory and files.
func TestEqualKeysMeanEqualBackends(t *testing.T) {
	random, home := rand.New(rand.NewPCG(1, 2)), t.TempDir()
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	type launch struct {
		spec   string
		config string
	}
	launches, hits := map[string]launch{}, 0
	for range 600 {
		r := run{
			env:    []string{pick("A=", "A=f", "A=fB=", "TF_VAR_a=f"), pick("B=", "TF_VAR_b=1", "SHLVL=2")},
			files:  files{pick("f", "g", "d/f"): pick("1", "2")},
			config: pick(`"f"`, `"./f"`, `"d/f"`, `["f", "g"]`, `"d"`),
		}
		c := r.context(t, home)
		spec, err := json.Marshal(c.Spec(""))
		check(t, err)
		key, now := hasher.Configured(c, []byte(r.config)), launch{string(spec), r.config}
		if before, seen := launches[key]; seen && before != now {
			t.Fatalf("one key for\n%v\n%v", before, now)
		} else if seen {
			hits++
		}
		launches[key] = now
	}
	if hits < 100 {
		t.Errorf("only %d keys repeated, which proves little", hits)
	}
}
