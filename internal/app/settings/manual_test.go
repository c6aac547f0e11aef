package settings

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestTheManualHasEverySettingAndItsExamplesLoad(t *testing.T) {
	var pages []string
	for _, page := range []string{"settings", "providers"} {
		text, err := os.ReadFile("../../../docs/" + page + ".md")
		if err != nil {
			t.Fatal(err)
		}
		pages = append(pages, string(text))
		if _, err := load(t, regexp.MustCompile("(?s)```hcl(.*?)```").FindStringSubmatch(string(text))[1]); err != nil {
			t.Errorf("%s: %v", page, err)
		}
	}
	manual := strings.Join(pages, "")
	expect := func(name string) {
		if !strings.Contains(manual, "| `"+name+"`") && !strings.Contains(manual, ", `"+name+"` |") {
			t.Errorf("no row for %s", name)
		}
	}
	New().eachFlag(func(flag *pflag.Flag) { expect(flag.Name) })
	for name := range profileFields {
		expect(name)
	}
}
