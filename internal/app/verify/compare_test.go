package verify

import (
	"slices"
	"testing"
)

func TestDifferencesNamePathsAndIgnoreNoise(t *testing.T) {
	one := `{"timestamp":"1","relevant_attributes":[{"r":1},{"r":2}],"list":[1,2],"only":{},
		"resource_changes":[{"address":"a.b","after":{"x":"secret"}},{"address":"a.c"}]}`
	other := `{"timestamp":"2","relevant_attributes":[{"r":2},{"r":1}],"list":[2,1],
		"resource_changes":[{"address":"a.new"},{"address":"a.b","after":{"x":"other"}},{"address":"a.c"}]}`
	want := []string{".list[0]", ".list[1]", ".only", ".resource_changes[a.b].after.x", ".resource_changes[a.new]"}
	if got := differences([]byte(one), []byte(other)); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
