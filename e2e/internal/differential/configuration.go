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

func configuration(at cloud.Cloud, dir int, b block, value string) string {
	credentials := "null"
	if b.namesFile {
		credentials = fmt.Sprintf("%q", namedFileName)
	}
	return fmt.Sprintf(`
provider "test" {
  endpoint         = %q
  label            = %q
  credentials_file = %s
}
resource "test_object" "own" {
  name  = %q
  value = %q
}
data "test_lookup" "next" { name = %q }
output "next" { value = "${data.test_lookup.next.value}, as ${data.test_lookup.next.login} sees it" }
`, at.Endpoint(), b.label, credentials, objectOf(dir), value, objectOf(dir+1))
}
