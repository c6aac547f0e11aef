package e2e

import "testing"

// A bare name of a file that does not exist yet looks like any other word.
func TestANewFileWithABareNameLandsInTheCallersDirectory(t *testing.T) {
	t.Parallel()
	cases := []struct {
		name, settings, config string
		command                []string
	}{
		{"from a read", portableTest, `data "test_process" "p" { output_file = "receipt" }`, []string{"plan"}},
		{"from a shared write", `share = "all"` + portableTest, thing("test_thing", "a", "file = \"receipt\"\nvalue = \"output\""), []string{"apply", "-auto-approve"}},
	}
	for _, cli := range oneOf(t, clis) {
		for _, c := range cases {
			t.Run(cli.String()+" "+c.name, func(t *testing.T) {
				first := newLab(t).pairThroughShim(cli, c.settings, c.config)
				for _, p := range []pair{first, first.inNewDirectories()} { // the second may find a warm backend
					p.run(0, c.command...)
					p.compareFile("receipt", "output")
				}
			})
		}
	}
}
