package differential

import (
	"fmt"

	"github.com/tfpool/tfpool/e2e/testprovider/cloud"
)

const (
	directories   = 3
	namedFileName = "login.txt"
)

// block is what differs between provider blocks.
type block struct {
	label     string
	namesFile bool
}

var blocks = []block{{"common", false}, {"common", true}, {"other", false}, {"other", true}}

// blockOf gives all directories but the last an equal block.
func blockOf(dir int, from source) block {
	b := block{label: "common", namesFile: from == namedFile}
	if dir == directories-1 {
		b.label = "other"
	}
	return b
}

// objectOf names the object that a directory manages, and that the one before it looks up.
func objectOf(dir int) string { return fmt.Sprint("object-", dir%directories) }

func configuration(at cloud.Cloud, dir int, b block, value string, hasForEach bool) string {
	credentials := "null"
	if b.namesFile {
		credentials = fmt.Sprintf("%q", namedFileName)
	}
	provider := func(arguments string) string {
		return fmt.Sprintf("provider \"test\" {\n  endpoint = %q\n  credentials_file = %s\n  %s\n}\n", at.Endpoint(), credentials, arguments)
	}
	thing := func(name, arguments string) string {
		return fmt.Sprintf("resource \"test_thing\" %q {\n  name = %[1]q\n  value = %q\n  %s\n}\n", name, value, arguments)
	}
	text := provider(fmt.Sprintf("label = %q", b.label)) + fmt.Sprintf(`
resource "test_object" "own" {
  name  = %q
  value = %q
}
data "test_lookup" "next" { name = %q }
output "next" { value = "${data.test_lookup.next.value}, as ${data.test_lookup.next.login} sees it" }
`, objectOf(dir), value, objectOf(dir+1))

	// In each shape the default provider is used again after the aliases, so ending it early costs a login.
	switch {
	case dir == 0: // an alias that depends on a write
		text += provider("alias = \"more\"\nlabel = \"after ${test_thing.first.label}\"") + thing("second", "provider = test.more")
	case dir == 1: // a twin, which is configured only once the default provider has been used
		text += provider(fmt.Sprintf("alias = \"more\"\nlabel = data.test_lookup.next.name == \"\" ? \"\" : %q", b.label)) + thing("second", "provider = test.more")
	case hasForEach:
		text += provider("alias = \"more\"\nfor_each = toset([\"a\", \"b\"])\nlabel = each.key == \"a\" ? test_thing.first.label : each.key") +
			thing("second", "for_each = { a = 1, b = 2 }\nprovider = test.more[each.key]")
	default: // a twin that depends on a write
		text += provider("alias = \"more\"\nlabel = test_thing.first.label") + thing("second", "provider = test.more")
	}
	return text + thing("first", "") + thing("last", "depends_on = [test_thing.second]")
}
