package key

import (
	"archive/zip"
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/tfpool/tfpool/internal/cache"
	"github.com/tfpool/tfpool/internal/environ"
	"github.com/tfpool/tfpool/internal/protocol"
)

// Replies makes the keys of one provider package's remembered replies. They are the same
// in every process, and name files in the cache. A key that depends on anything which
// might be a secret is a local one, from which that secret cannot be guessed.
type Replies struct {
	// Package identifies the provider's code.
	Package string
	// Listed is set if the profile lists all that this version's replies depend on.
	Listed bool
}

// replySum is a reply's key in the making.
type replySum struct {
	sum
	local bool
}

// digestForReplies covers the variables that can change a reply. It is local if one may be secret.
func (c *Context) digestForReplies(listed bool) (digest []byte, local bool) {
	counted, local := c.variablesForReplies(listed)
	return digestOf(counted...), local
}

func (c *Context) variablesForReplies(listed bool) (counted []string, local bool) {
	p := c.reader.profile
	for _, entry := range c.Env {
		switch name, value, _ := strings.Cut(entry, "="); {
		case listed && !environ.Matches(p.ReplyVariables, name):
		case value != "" && environ.Matches(p.SecretVariables, name):
			counted = append(counted, name)
		default:
			counted, local = append(counted, entry), local || value != "true" && value != "false"
		}
	}
	return counted, local || !listed
}

func (k Replies) begin(c *Context, method *protocol.Method) *replySum {
	variables := c.replyEnv[0]
	if k.Listed {
		variables = c.replyEnv[1]
	}
	digest, local := variables()
	s := &replySum{sum: sum{sha256.New()}, local: local}
	s.strings(k.Package, method.Name, strconv.FormatBool(k.Listed))
	s.bytes(digest)
	// What is unset or absent adds nothing, so a reply from before a list was corrected would otherwise still match.
	p := c.reader.profile
	s.strings(fmt.Sprintf("%q %q", p.ReplyVariables, p.SecretVariables))
	if !k.Listed {
		s.strings(fmt.Sprintf("%q %q", p.IdentityFiles, p.RequiredFiles))
		s.files(c.inherited)
	}
	s.files(c.requested)
	s.files(c.arguments)
	s.local = s.local || len(c.requested)+len(c.arguments) > 0
	return s
}

func (s *replySum) key() cache.Key {
	if s.local {
		return cache.LocalKey(s.hash.Sum(nil))
	}
	return cache.PublicKey(s.hash.Sum(nil))
}

// Validation is the key of a blank backend's answer to a request.
func (k Replies) Validation(c *Context, method *protocol.Method, request []byte) cache.Key {
	if k.Listed && method.Kind == protocol.ValidateProvider {
		if s := k.begin(c, method); s.block(c, method, request) == nil {
			return s.key()
		}
	}
	s := k.begin(c, method)
	s.directory(c)
	s.bytes(request)
	s.local = true
	return s.key()
}

// block adds the parts of a provider block that its validation looks at.
func (s *replySum) block(c *Context, method *protocol.Method, request []byte) error {
	p := c.reader.profile
	s.strings(p.UnvalidatedAttributes...)
	return method.Leaves(request, func(leaf protocol.Leaf) {
		if !c.isValidated(leaf) {
			return
		}
		s.strings(leaf.Attribute)
		s.bytes(leaf.Encoded)
		s.local = s.local || leaf.HoldsData && !environ.Matches(p.PublicAttributes, leaf.Attribute)
	})
}

func (c *Context) isValidated(leaf protocol.Leaf) bool {
	names := c.reader.profile.UnvalidatedAttributes
	listed := environ.Matches(names, leaf.Attribute) || slices.Contains(names, leaf.Attribute+"="+leaf.Text)
	// The SDKs check for too many blocks, and for nulls in lists, whatever the attribute.
	return !listed || leaf.Elements > 1 || leaf.NullElement
}

// maxSchemaFiles is the most files of a directory that are hashed for a schema's key.
const maxSchemaFiles = 100

// ownedByCLI are the endings of the files that the CLI reads or writes itself.
var ownedByCLI = []string{".tf", ".tofu", ".tf.json", ".tofu.json", ".hcl", ".tfvars", ".tfvars.json", ".tfstate", ".backup", ".lock.info", ".log", ".md"}

// Schema is the key of a schema reply. It holds no directory's name. It returns "" where ReadForSchema returns nil.
func (k Replies) Schema(r *Reader, byFiles bool, method *protocol.Method, request []byte) cache.Key {
	c := r.ReadForSchema(byFiles)
	if c == nil {
		return ""
	}
	s := k.begin(c, method)
	s.strings(strconv.FormatBool(byFiles))
	s.bytes(request)
	return s.key()
}

// ReadForSchema returns the context of a schema's key. With byFiles, that holds the files in the caller's
// directory that are not the CLI's, since a few providers read their schema from one. It returns nil if there are too many.
func (r *Reader) ReadForSchema(byFiles bool) *Context {
	c := r.readForSchema()
	if !byFiles {
		return c
	}
	entries, err := os.ReadDir(r.caller.Dir)
	entries = slices.DeleteFunc(entries, func(entry os.DirEntry) bool {
		return entry.IsDir() || slices.ContainsFunc(ownedByCLI, func(ending string) bool { return strings.HasSuffix(entry.Name(), ending) })
	})
	if err != nil || len(entries) > maxSchemaFiles {
		return nil
	}
	for _, entry := range entries {
		if f, _ := r.examine(entry.Name(), MaxSmallFile); f.regular() && !isSavedPlan(r.caller.Path(f.name)) {
			c.arguments = append(c.arguments, f)
		}
	}
	return c
}

func isSavedPlan(path string) bool {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return false
	}
	defer func() { _ = archive.Close() }()
	return slices.ContainsFunc(archive.File, func(member *zip.File) bool { return member.Name == "tfplan" })
}
