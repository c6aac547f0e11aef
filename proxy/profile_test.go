package proxy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tfpool/tfpool/proxy"
)

// The proxy reads its caller's variables from the kernel, so the test runs again with a home of its own.
func TestBuiltInIdentityFilesCountWhateverProfileIsGiven(t *testing.T) {
	if os.Getenv("OWN_HOME") == "" {
		again := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v")
		again.Env = []string{"OWN_HOME=1", "HOME=" + shortTempDir(t)}
		if output, err := again.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS") {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	credentials := filepath.Join(os.Getenv("HOME"), ".aws", "credentials")
	check(t, os.Mkdir(filepath.Dir(credentials), 0o700))
	s := serveAs(t, 6, proxy.Config{Share: proxy.ShareAll}, proxy.Provider{Source: "hashicorp/aws", Profile: &proxy.Profile{IgnoredVariables: []string{"CI_*"}}})
	var pids []string
	for _, account := range []string{"one", "one", "other"} {
		check(t, os.WriteFile(credentials, []byte("[default]\naws_access_key_id = "+account), 0o600))
		pids = append(pids, s.configured(nil).introduce("CallFunction", nil).header("pid"))
	}
	if pids[0] != pids[1] || pids[1] == pids[2] {
		t.Errorf("served by %v", pids)
	}
}

func TestABuiltInProfileIsExportedAsACopy(t *testing.T) {
	files := proxy.BuiltinProfile("registry.opentofu.org/hashicorp/aws").IdentityFiles
	if !slices.Contains(files, "~/.aws/credentials") {
		t.Fatal(files)
	}
	clear(files)
	if !slices.Contains(proxy.BuiltinProfile("aws").IdentityFiles, "~/.aws/credentials") {
		t.Error("a caller has changed the built-in profile")
	}
}
