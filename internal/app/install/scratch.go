package install

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/safefile"
	"github.com/tfpool/tfpool/internal/workspace"
)

// scratch is a directory in the workspace's data directory. There, a version manager that searches
// upwards finds the workspace's own choice, and a download is on the workspace's file system.
type scratch struct {
	dir string
	// dataDir is locked, so that the scratch directory is this run's.
	dataDir     *os.File
	madeDataDir bool
	rounds      int
}

func (in *Init) newScratch(ctx context.Context) (*scratch, error) {
	dataDir := in.dir.DataPath("")
	_, absent := os.Stat(dataDir)
	if err := os.MkdirAll(dataDir, 0o755); err != nil {
		return nil, err
	}
	dataDir, err := filepath.EvalSymlinks(dataDir)
	if err != nil {
		return nil, err
	}
	s := &scratch{dir: filepath.Join(dataDir, "tfpool-scratch"), madeDataDir: absent != nil}
	if s.dataDir, err = os.Open(dataDir); err != nil {
		return nil, err
	}
	safefile.Lock(ctx, s.dataDir)
	if err = ctx.Err(); err == nil {
		err = os.RemoveAll(s.dir) // a killed run may have left one
	}
	if err != nil {
		_ = s.dataDir.Close()
	}
	return s, err
}

func (s *scratch) remove() {
	_ = os.RemoveAll(s.dir)
	if s.madeDataDir {
		_ = os.Remove(s.dataDir.Name()) // only if it is empty
	}
	_ = s.dataDir.Close()
}

// round is one scratch init. Its methods keep the first error for run to return.
type round struct {
	in *Init
	// root stands for the workspace, cache for the plugin cache, and data for .terraform.
	root, cache, data string
	lock              []workspace.LockEntry
	// skipped get reattach entries.
	skipped []string
	err     error
}

func (in *Init) newRound() *round {
	in.scratch.rounds++
	dir := filepath.Join(in.scratch.dir, fmt.Sprint(in.scratch.rounds))
	r := &round{in: in, root: dir + "/root", cache: dir + "/cache", data: dir + "/data"}
	for _, mirror := range in.sources.Mirrors { // the root must be deep enough for each "../" to stay inside
		for strings.HasPrefix(filepath.Clean(mirror), "..") && !strings.HasPrefix(filepath.Join(r.root, mirror), dir+"/root/") {
			r.root += "/root"
		}
	}
	r.check(errors.Join(os.MkdirAll(r.root, 0o755), os.Mkdir(r.cache, 0o755)))
	if in.program.version != "" {
		r.write(r.root+"/tfpool-scratch.tf", fmt.Sprintf("terraform {\n  required_version = %q\n}\n", in.program.version), 0o644)
	}
	return r
}

func (r *round) check(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *round) write(path, contents string, mode os.FileMode) {
	r.check(os.MkdirAll(filepath.Dir(path), 0o755))
	r.check(os.WriteFile(path, []byte(contents), mode))
}

// linkWorkspace gives the round the workspace's configuration, modules and relative mirrors, but not its state.
func (r *round) linkWorkspace() {
	dir := r.in.dir
	entries, err := os.ReadDir(dir.Dir)
	r.check(err)
	for _, entry := range entries {
		if name := entry.Name(); name != workspace.LockFileName && name != ".terraform" && !strings.HasPrefix(name, "terraform.tfstate") {
			r.check(os.Symlink(dir.Path(name), filepath.Join(r.root, name)))
		}
	}
	for _, mirror := range r.in.sources.Mirrors {
		if link := filepath.Join(r.root, mirror); strings.HasPrefix(filepath.Clean(mirror), "..") {
			if target, err := filepath.EvalSymlinks(dir.Path(mirror)); err == nil && os.MkdirAll(filepath.Dir(link), 0o755) == nil {
				_ = os.Symlink(target, link) // without it the CLI refuses, and init is plain
			}
		}
	}
	manifest, err := dir.PortableManifest()
	if r.check(err); manifest != nil {
		r.write(r.data+"/modules/modules.json", string(manifest), 0o644)
	}
}

// putStub makes a package of one empty file in a plugin cache or a mirror.
func (r *round) putStub(base, address, version string) {
	r.write(filepath.Join(base, address, version, workspace.Platform, stubName(address)), "", 0o755)
}

func stubName(address string) string { return "terraform-provider-" + path.Base(address) }

func stubHash(address string) string {
	listing := sha256.Sum256(fmt.Appendf(nil, "%x  %s\n", sha256.Sum256(nil), stubName(address)))
	return "h1:" + base64.StdEncoding.EncodeToString(listing[:])
}

// packageOf returns where the round has fetched a package, or has its stub.
func (r *round) packageOf(e workspace.LockEntry) string {
	return filepath.Join(r.cache, e.Address, e.Version, workspace.Platform)
}

// hasInstalled is false for a provider that the CLI has skipped.
func (r *round) hasInstalled(e workspace.LockEntry) bool {
	_, err := os.Stat(filepath.Join(r.data, "providers", e.Address, e.Version, workspace.Platform))
	return err == nil
}

// unneeded is in each round's lock file. The CLI drops it, and so writes the file even if nothing else changes.
var unneeded = workspace.LockEntry{Address: "tfpool.invalid/scratch/unneeded", Version: "1.0.0"}

// outcome is what a round's CLI has written.
type outcome struct {
	entries  []workspace.LockEntry
	header   []byte
	warnings []warning
}

// run runs init. Progress, if not nil, gets its output as it comes.
func (r *round) run(ctx context.Context, progress io.Writer, env []string, args ...string) (outcome, error) {
	in, lockPath := r.in, filepath.Join(r.root, workspace.LockFileName)
	r.write(lockPath, string(workspace.FormatLockFile(nil, append(slices.Clone(r.lock), unneeded))), 0o644)
	relative, err := filepath.Rel(in.Caller.Dir, r.root) // tfenv takes every -chdir for a relative one
	if r.check(err); r.err != nil {
		return outcome{}, fmt.Errorf("no scratch directory: %w", r.err)
	}
	skipped := reattach.Entries{}
	for _, address := range r.skipped {
		skipped[address] = reattach.Unserved()
	}
	var output, problems bytes.Buffer
	stdout := io.Writer(&output)
	if progress != nil {
		stdout = io.MultiWriter(stdout, progress)
	}
	err = in.run(ctx, helperRun{
		dir: relative, stdout: stdout, stderr: &problems, args: append([]string{"init", "-backend=false", "-get=false", "-no-color"}, args...),
		env: append(env, "TF_DATA_DIR="+r.data, "TF_PLUGIN_CACHE_DIR="+r.cache,
			reattach.Variable+"="+reattach.Rewrite(in.Caller.Env.Get(reattach.Variable), func(reattach.Entry) bool { return false }, skipped.String())),
	})
	if err != nil && strings.Contains(problems.String(), "Error: Module ") {
		return outcome{}, errNoModules
	} else if err != nil {
		return outcome{}, errRefused
	}

	written, err := safefile.Read(lockPath, workspace.MaxLockFileSize)
	o := outcome{warnings: warningsIn(output.String())}
	if err == nil {
		o.entries, err = workspace.ParseLockFile(lockPath, written)
	}
	o.header, _, _ = bytes.Cut(written, []byte("\nprovider "))
	if _, stayed := find(o.entries, unneeded.Address); err != nil || stayed || !bytes.Equal(workspace.FormatLockFile(o.header, o.entries), written) {
		return outcome{}, errors.New("this CLI writes its lock file in a way that tfpool does not know")
	}
	return o, nil
}
