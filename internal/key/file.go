package key

import (
	"crypto/sha256"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/environ"
	"github.com/tfpool/tfpool/internal/safefile"
)

// MaxSmallFile is the largest file that counts by its contents.
const MaxSmallFile = 1 << 20

type fileKind byte

const (
	absent     fileKind = iota
	smallFile           // counts by contents
	largeFile           // or unreadable: counts by stamp
	pipe                // cannot be read without robbing the provider
	descriptor          // one of the caller's open files, which no backend has
	otherKind           // a directory, socket or device: counts by being there
)

// file is what a name stood for when it was looked at.
type file struct {
	name string // as the provider will open it
	kind fileKind
	// digest is set for a small file, stamp for any regular file.
	digest [sha256.Size]byte
	stamp  safefile.Stamp
	mode   fs.FileMode

	contents []byte // only of an identity file that a backend gets a copy of
	signs    signs
	// rotates marks a token that is rewritten for the same identity.
	rotates bool
	// variable is the one that names the file, if one does.
	variable string
}

func (f file) regular() bool { return f.kind == smallFile || f.kind == largeFile }

// copyable reports whether a private copy would be found under the same name.
func (f file) copyable() bool {
	return f.kind == smallFile && filepath.IsLocal(f.name) && !slices.Contains(strings.Split(f.name, "/"), "..")
}

// sameIdentity is sameContents, except that a token may have rotated.
func (f file) sameIdentity(now file) bool { return f.rotates && now.regular() || f.sameContents(now) }

// sameContents ignores a rewrite with the same bytes, and things that are not files.
func (f file) sameContents(now file) bool {
	if f.kind == largeFile {
		return f.stamp == now.stamp
	}
	return f.regular() == now.regular() && f.digest == now.digest
}

var descriptorName = regexp.MustCompile(`^/(dev|proc/self)/fd/([3-9]|[0-9]{2,})$`)

// maxArgumentFile is the largest file that counts by its contents if it is no identity file.
// A call can name thousands, most of which the provider never opens.
const maxArgumentFile = 32 << 10

// look returns what may be an identity file.
func (r *Reader) look(name string) file {
	if f, ok := r.seen[name]; ok {
		return f
	}
	f, contents := r.examine(name, MaxSmallFile)
	switch f.kind {
	case smallFile:
		f.signs = r.signsInFile(f.digest, contents)
		if f.copyable() {
			f.contents = contents
		}
	case largeFile:
		f.signs.helper = len(r.profile.HelperSigns) > 0 && f.mode&0o111 == 0 // unread, and not a program such as $SHELL
	default:
		return f
	}
	r.seen[name] = f
	return f
}

// lookAtArgument returns a file that a call names, and keeps nothing of it.
func (r *Reader) lookAtArgument(name string) file {
	f, _ := r.examine(name, maxArgumentFile)
	return f
}

func (r *Reader) examine(name string, limit int64) (f file, contents []byte) {
	f.name = name
	if caller.OfEachProcess(name) {
		if descriptorName.MatchString(name) {
			f.kind = descriptor
		}
		return f, nil
	}
	path := r.caller.Path(name)
	info, err := os.Stat(path)
	switch {
	case err != nil, slices.ContainsFunc(r.caller.Outputs, func(output fs.FileInfo) bool { return os.SameFile(output, info) }):
	case info.Mode().Type() == fs.ModeNamedPipe:
		f.kind = pipe
	case !info.Mode().IsRegular():
		f.kind = otherKind
	default:
		f.kind, f.stamp, f.mode = largeFile, safefile.StampOf(info), info.Mode().Perm()
		if contents, err = safefile.Read(path, limit); err == nil {
			f.kind, f.digest = smallFile, sha256.Sum256(contents)
		}
	}
	return f, contents
}

var mentionsDescriptor = regexp.MustCompile(`/(dev|proc/self)/fd/([3-9]|[0-9]{2,})`)

// MentionsDescriptor reports whether a variable or an argument holds the name of one of its
// process's open files, as "<(command)" gives. Only that process's descendants have the file.
func MentionsDescriptor(env environ.Environ, args []string) bool {
	return slices.ContainsFunc(slices.Concat(env, args), func(text string) bool {
		variable, value, _ := strings.Cut(text, "=")
		return strings.Contains(text, "/fd/") && mentionsDescriptor.MatchString(text) && !namesOutput(variable, value)
	})
}
