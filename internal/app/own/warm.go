package own

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tfpool/tfpool/internal/app/settings"
	"github.com/tfpool/tfpool/internal/cache"
	"github.com/tfpool/tfpool/internal/catalog"
	"github.com/tfpool/tfpool/internal/cli"
	"github.com/tfpool/tfpool/internal/forward"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/server"
	"github.com/tfpool/tfpool/internal/transport"
	"github.com/tfpool/tfpool/internal/workspace"
)

// Warm fills the cache for the providers that the settings name, and for those in dirs. Each is a
// workspace after init, a plugin cache or an unpacked mirror. No provider is configured.
func Warm(ctx context.Context, config *settings.Settings, cliName string, dirs []string, out io.Writer) error {
	if err := cache.CheckWritable(config.Proxy.CacheDir); err != nil {
		return fmt.Errorf("the cache cannot be written: %w: choose another directory with --cache-dir", err)
	}
	providers := config.Providers()
	if len(providers)+len(dirs) == 0 {
		return errors.New("there is nothing to warm: name a workspace, a plugin cache or a mirror, or use --provider")
	}
	var workspaces []string
	for _, dir := range dirs {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return fmt.Errorf("%w: name a workspace, a plugin cache or a mirror", err)
		}
		packages := dir
		if _, err := os.Stat(filepath.Join(dir, workspace.LockFileName)); err == nil {
			workspaces, packages = append(workspaces, dir), filepath.Join(dir, ".terraform", "providers")
			if data := os.Getenv("TF_DATA_DIR"); filepath.IsAbs(data) {
				packages = filepath.Join(data, "providers")
			} else if data != "" {
				packages = filepath.Join(dir, data, "providers")
			}
		}
		found := providersUnder(packages)
		if len(found) == 0 && len(entries) > 0 {
			return fmt.Errorf("%q has no provider for this machine: run init there, or name a plugin cache or an unpacked mirror", dir)
		}
		providers = append(providers, found...)
	}

	for _, provider := range providers {
		if err := withProxy(config, func(p *server.Server) error { return warmProvider(ctx, p, provider) }); err != nil {
			return err
		}
		_, _ = fmt.Fprintln(out, outcome(config, provider))
	}
	for _, dir := range workspaces {
		if err := withProxy(config, func(p *server.Server) error { return validate(ctx, p, cliName, dir) }); err != nil {
			return err
		}
		_, _ = fmt.Fprintf(out, "warmed the provider blocks of %q\n", dir)
	}
	return nil
}

// Present returns those of dirs that exist, and says which it leaves out.
func Present(dirs []string, out io.Writer) (present []string) {
	for _, dir := range dirs {
		if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
			_, _ = fmt.Fprintf(out, "skipped %q, which does not exist\n", dir)
		} else {
			present = append(present, dir)
		}
	}
	return present
}

// outcome says "warmed" only if the replies are of use on another machine, which is where an image or a CI cache goes.
func outcome(config *settings.Settings, provider server.Provider) string {
	version := cmp.Or(provider.Version, catalog.VersionIn(provider.Path))
	name := strings.TrimSpace(provider.Source + " " + version)
	if p := config.Profile(reattach.Source(provider.Source)); p.Portable && p.ReplyVersions != "" {
		if covered, _ := workspace.Meets(version, p.ReplyVersions); covered {
			return "warmed " + name
		}
	}
	return name + ": its replies do not carry over to another machine, since no portable profile has reply-versions that cover this version"
}

// providersUnder lists the programs in a directory with the layout HOST/NAMESPACE/TYPE/VERSION/PLATFORM.
func providersUnder(dir string) (found []server.Provider) {
	packages, _ := fs.Glob(os.DirFS(dir), "*/*/*/*/"+runtime.GOOS+"_"+runtime.GOARCH)
	for _, name := range packages {
		version := filepath.Dir(name)
		installed := workspace.Provider{Address: filepath.Dir(version), Dir: filepath.Join(dir, name)}
		source, sourceErr := reattach.ParseSource(installed.Address)
		if program, err := installed.Executable(); err == nil && sourceErr == nil {
			found = append(found, server.Provider{Source: string(source), Version: filepath.Base(version), Path: filepath.Join(installed.Dir, program)})
		}
	}
	return found
}

func withProxy(config *settings.Settings, use func(*server.Server) error) error {
	p, err := server.NewOwn(config.Proxy, server.Own{})
	if err != nil {
		return err
	}
	defer p.Close()
	return use(p)
}

// warmProvider makes the calls with which every run begins.
func warmProvider(ctx context.Context, p *server.Server, provider server.Provider) error {
	if err := p.Add(ctx, provider); err != nil {
		return err
	}
	entry := reattach.Parse(p.Reattach())[reattach.Source(provider.Source).Addresses()[0]]
	conn, err := transport.Dial("unix", entry.Addr.String)
	if err != nil {
		return err
	}
	defer conn.Close()
	spoken := protocol.ByVersion(entry.ProtocolVersion)
	var schema []byte
	for _, kind := range []protocol.Kind{protocol.Schema, protocol.IdentitySchemas, protocol.ValidateProvider} {
		var request []byte
		if kind == protocol.ValidateProvider {
			request = spoken.EmptyBlockRequest(schema) // it may be refused, and is then not remembered
		}
		method := spoken.MethodOf(kind)
		reply, err := forward.Unary(ctx, conn, forward.Request{Path: method.Path, Message: request})
		if kind == protocol.Schema && err == nil {
			schema = reply.Message
			if refusal := method.FirstError(schema); refusal != nil {
				err = refusal
			}
		}
		if err != nil && status.Code(err) != codes.Unimplemented {
			return fmt.Errorf("provider %s: %w", provider.Source, err)
		}
	}
	return nil
}

// validate has the CLI send the workspace's own provider blocks.
func validate(ctx context.Context, p *server.Server, cliName, dir string) error {
	if cliName == "" {
		cliName = "terraform"
		lock, _ := os.ReadFile(filepath.Join(dir, workspace.LockFileName))
		if _, missing := cli.Find(cliName, nil); missing != nil || bytes.Contains(lock, []byte("tofu init")) {
			cliName = "tofu"
		}
	}
	path, err := cli.Find(cliName, nil)
	if err != nil {
		return fmt.Errorf("%w, or name it with --cli", err)
	}
	cmd := exec.CommandContext(ctx, path, "validate", "-no-color")
	cmd.Dir = dir
	variable, release, err := p.AdmitCommand(ctx, cmd)
	if err != nil {
		return err
	}
	defer release()
	cmd.Env = append(cmd.Environ(), variable)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("validate failed in %q (%w):\n%s", dir, err, output)
	}
	return nil
}
