package rig

import (
	"fmt"
	"strings"

	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// Layers has two dependent resources for each of some provider configurations, which note each login in a
// file. Its provider is in turns busy and quiet, as in a real run over many regions. OpenTofu gets for_each.
func Layers(cli tools.Tool, count int, logins string) string {
	script := fmt.Sprintf("script = \"note %s login\"", logins)
	thing := func(name, arguments string) string {
		return fmt.Sprintf("resource \"test_thing\" %q {\nname = %[1]q\n%s\n}\n", name, arguments)
	}
	if cli.Package == tools.OpenTofu.Package {
		return fmt.Sprintf("locals { keys = toset([for i in range(%d) : tostring(i)]) }\n", count) +
			"provider \"test\" {\nalias = \"by\"\nfor_each = local.keys\nlabel = each.key\n" + script + "\n}\n" +
			thing("first", "for_each = { for key in local.keys : key => key }\nprovider = test.by[each.key]") +
			thing("second", "for_each = test_thing.first\nprovider = test.by[each.key]")
	}
	var text strings.Builder
	var firsts []string
	for i := range count {
		firsts = append(firsts, fmt.Sprint("test_thing.first", i))
	}
	for i := range count {
		fmt.Fprintf(&text, "provider \"test\" {\nalias = \"a%d\"\nlabel = %[1]d\n%s\n}\n", i, script)
		text.WriteString(thing(fmt.Sprint("first", i), fmt.Sprint("provider = test.a", i)))
		text.WriteString(thing(fmt.Sprint("second", i), fmt.Sprintf("provider = test.a%d\ndepends_on = [%s]", i, strings.Join(firsts, ","))))
	}
	return text.String()
}
