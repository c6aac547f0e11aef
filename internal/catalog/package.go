package catalog

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/tfpool/tfpool/internal/safefile"
)

const (
	// smallPackage is copied in the few milliseconds in which the CLI starts. A larger one
	// is copied after its first run, which it would otherwise compete with.
	smallPackage = 64 << 20
	// originalsKept is how many workspaces' paths are remembered for one package.
	originalsKept = 64
)

// packageProgram is the Program of a verified package. Runs start it from a workspace that has
// installed it, until there is a copy of tfpool's own. No run fails or waits for the lack of one.
type packageProgram struct {
	hasher  *Hasher
	build   *Build
	program string // the file's name in the package
	small   bool
	// copier is nil if no copy is wanted.
	copier *copier

	mu sync.Mutex
	// originals are the places where the package was verified, the latest first.
	originals []*Package
	copy      *Executable
	copying   chan struct{} // open while a copy is being made
	failed    time.Time
}

// copier makes copies in the background.
type copier struct {
	dir *copyDir
	// spawn starts a task that the catalog's Close cancels and waits for. It reports false once that has begun.
	spawn func(task func(context.Context)) bool
	warn  func(error)
}

func newPackageProgram(installed Installed, hasher *Hasher, copier *copier) *packageProgram {
	verified, name := installed.verified, filepath.Base(installed.Path)
	return &packageProgram{hasher: hasher, build: newBuild(installed.Path, verified.codeDigest(name)), program: name, small: !verified.Large(), copier: copier}
}

func (p *packageProgram) addOriginal(verified *Package) {
	p.mu.Lock()
	others := slices.DeleteFunc(p.originals, func(other *Package) bool { return other.dir == verified.dir })
	p.originals = append([]*Package{verified}, others[:min(len(others), originalsKept)]...)
	p.mu.Unlock()
	if p.small {
		p.beginCopy()
	}
}

// Current never fails: the code is the same wherever it is started from.
func (p *packageProgram) Current() (*Build, error) { return p.build, nil }

func (p *packageProgram) Where() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.copy != nil {
		return p.copy.Path
	}
	return filepath.Join(p.originals[0].dir, p.program)
}

func (p *packageProgram) Borrowed(ctx context.Context) bool {
	p.mu.Lock()
	copying := p.copying
	p.mu.Unlock()
	if p.small && copying != nil {
		select {
		case <-copying:
		case <-time.After(time.Second): // the disk is stalling
		case <-ctx.Done():
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.hasCopyLocked() {
		return false
	}
	original := p.originalLocked()
	if original == nil {
		return true
	}
	_, readOnly := original.ReadOnly()
	return !readOnly && !original.inMirror
}

func (p *packageProgram) Locate() (*Executable, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.hasCopyLocked() {
		return p.copy, nil
	}
	original := p.originalLocked()
	if original == nil {
		original = p.verifyAgainLocked()
	}
	if original == nil {
		return nil, errors.New("its package has changed since it was checked")
	}
	dir, _ := original.ReadOnly()
	i := slices.IndexFunc(original.files, func(f file) bool { return f.name == p.program })
	return openUnchanging(filepath.Join(dir, p.program), original.files[i].stamp, p.build), nil
}

// hasCopyLocked notices a copy that something which cleans temp directories has removed.
func (p *packageProgram) hasCopyLocked() bool {
	if p.copy != nil && !p.copy.Intact() {
		p.removeCopyLocked()
	}
	return p.copy != nil
}

func (p *packageProgram) originalLocked() *Package {
	if i := slices.IndexFunc(p.originals, func(original *Package) bool { return original.checkUnchanged() == nil }); i >= 0 {
		return p.originals[i]
	}
	return nil
}

// verifyAgainLocked finds an original that was only touched, or written again with the same bytes.
func (p *packageProgram) verifyAgainLocked() *Package {
	for i, original := range p.originals {
		if again, err := p.hasher.Verify(original.dir, []string{original.Hash}); err == nil {
			again.inMirror, p.originals[i] = original.inMirror, again
			return again
		}
	}
	return nil
}

// beginCopy starts on a copy, unless there is one, or none is needed.
func (p *packageProgram) beginCopy() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.copier == nil || p.copying != nil || p.hasCopyLocked() || time.Since(p.failed) < failureMemory {
		return
	}
	original := p.originalLocked()
	if original == nil {
		return
	}
	if _, readOnly := original.ReadOnly(); readOnly || original.inMirror && !p.small {
		return
	}
	done := make(chan struct{})
	if p.copier.spawn(func(ctx context.Context) {
		defer close(done)
		copied, err := p.makeCopy(ctx, original)
		if err != nil && ctx.Err() == nil {
			p.copier.warn(err)
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.copy, p.copying = copied, nil
		if err != nil && !errors.Is(err, errChanging) && !errors.Is(err, os.ErrNotExist) {
			p.failed = time.Now()
		}
	}) {
		p.copying = done
	}
}

func (p *packageProgram) makeCopy(ctx context.Context, original *Package) (*Executable, error) {
	dir, err := p.copier.dir.NewDir()
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, p.program)
	err = original.CopyTo(ctx, dir)
	info, statErr := os.Stat(path)
	_, openErr := OpenExecutable(path)
	if err := cmp.Or(err, statErr, openErr); err != nil {
		_ = os.RemoveAll(dir)
		return nil, err
	}
	return openUnchanging(path, safefile.StampOf(info), p.build), nil
}

// removeCopy waits for a copy that is being made.
func (p *packageProgram) removeCopy() {
	p.mu.Lock()
	copying := p.copying
	p.mu.Unlock()
	if copying != nil {
		<-copying
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.removeCopyLocked()
}

func (p *packageProgram) removeCopyLocked() {
	if p.copy != nil {
		_ = os.RemoveAll(filepath.Dir(p.copy.Path))
	}
	p.copy = nil
}
