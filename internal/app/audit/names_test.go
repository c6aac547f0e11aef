package audit

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tfpool/tfpool/internal/environ"
	"github.com/tfpool/tfpool/internal/watch"
)

func TestAFileIsListedUnderEachNameThatCouldLeadToIt(t *testing.T) {
	found, absent := watch.File{Found: true}, watch.File{}
	for name, c := range map[string]struct {
		seen        map[string]watch.File
		accountHome string
		want        []string
	}{
		"in the home":         {seen: map[string]watch.File{"/home/u/.a/login": found}, want: []string{"~/.a/login"}},
		"by the passwd entry": {seen: map[string]watch.File{"/home/u/.a": found}, accountHome: "/home/u", want: []string{"/home/u/.a", "~/.a"}},
		"under a variable":    {seen: map[string]watch.File{"/home/u/.config/a": absent}, want: []string{"$XDG_CONFIG_HOME/a", "~/.config/a"}},
		"in the directory":    {seen: map[string]watch.File{"/home/u/repo/ws/a": absent}, want: []string{"a"}},
		"a listed directory":  {seen: map[string]watch.File{"/etc/a.d": {Found: true, Listed: true}}, want: []string{"/etc/a.d/*"}},
		"sought upwards":      {seen: map[string]watch.File{"/home/u/repo/ws/.a": absent, "/home/u/repo/.a": absent}, want: []string{"../.a", ".a", "~/repo/.a"}},
	} {
		n := namer{
			dir: "/home/u/repo/ws", home: "/home/u", accountHome: c.accountHome, seen: c.seen,
			env: environ.New([]string{"XDG_CONFIG_HOME=/home/u/.config", "PWD=/home/u/repo/ws", "CHECKOUT=/home/u/repo/ws", "ROOT=/"}),
		}
		var got []string
		for path := range c.seen {
			got = append(got, n.of(path)...)
		}
		slices.Sort(got)
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
