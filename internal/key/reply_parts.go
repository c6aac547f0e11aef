package key

import (
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/tfpool/tfpool/internal/cache"
	"github.com/tfpool/tfpool/internal/protocol"
)

// Parts takes apart the key of a schema, whose request is nil, or of a provider block's validation.
func (k Replies) Parts(c *Context, method *protocol.Method, request []byte) Parts {
	sums := map[Part]sum{}
	in := func(kind, name string) sum {
		part := Part{kind, name}
		if _, ok := sums[part]; !ok {
			sums[part] = sum{sha256.New()}
		}
		return sums[part]
	}
	counted, _ := c.variablesForReplies(k.Listed)
	for _, entry := range counted {
		name, _, _ := strings.Cut(entry, "=")
		in(Environment, name).strings(entry)
	}
	files := slices.Concat(c.requested, c.arguments)
	if !k.Listed {
		files = append(files, c.inherited...)
	}
	for _, f := range files {
		if f.regular() {
			in(File, c.nameOf(f)).files([]file{f})
		}
	}
	if method.Kind == protocol.ValidateProvider {
		err := method.Leaves(request, func(leaf protocol.Leaf) {
			if !k.Listed || c.isValidated(leaf) {
				attribute, _, _ := strings.Cut(leaf.Attribute, ".") // deeper names may be the user's data
				in(Block, attribute).strings(leaf.Attribute, string(leaf.Encoded))
			}
		})
		if err != nil {
			in(Block, "").bytes(request)
		}
		if !k.Listed || err != nil {
			in(Directory, "").directory(c)
		}
	}
	parts := Parts{}
	for part, s := range sums {
		parts[part] = mask(s.hash.Sum(nil))
	}
	return parts
}

// Masked is Parts in a form for the disk. A file's name may come from a variable, so the names are hashed too.
type Masked map[string]string

// mask is keyed as the names of the cache's local entries are, so nothing can be guessed from it.
func mask(data []byte) string {
	const kept = 12 // a collision only misleads an explanation
	name := cache.LocalKey(data)
	return string(name[len(name)-kept:])
}

func (p Part) masked() string { return p.Kind + ":" + mask([]byte(p.Name)) }

// Masked hides the names.
func (p Parts) Masked() Masked {
	masked := Masked{}
	for part, value := range p {
		masked[part.masked()] = value
	}
	return masked
}

// Beside gives the parts the names that they have in known. The others' names are lost.
func (m Masked) Beside(known Parts) Parts {
	names := map[string]Part{}
	for part := range known {
		names[part.masked()] = part
	}
	parts := Parts{}
	for masked, value := range m {
		part, ok := names[masked]
		if !ok {
			part.Kind, _, _ = strings.Cut(masked, ":")
			part.Name = "one that only that run had"
		}
		parts[part] = value
	}
	return parts
}
