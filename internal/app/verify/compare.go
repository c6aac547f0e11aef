package verify

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// differences returns the paths at which two plans in JSON differ. It quotes no value.
func differences(one, other []byte) []string {
	return slices.DeleteFunc(compare("", one, other), func(path string) bool { return path == ".timestamp" })
}

func compare(path string, one, other json.RawMessage) (paths []string) {
	if bytes.Equal(one, other) {
		return nil
	}
	ours, theirs := members(path, one), members(path, other)
	if len(ours) == 0 || len(theirs) == 0 {
		return []string{path}
	}
	names := slices.Concat(slices.Collect(maps.Keys(ours)), slices.Collect(maps.Keys(theirs)))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		paths = append(paths, compare(path+name, ours[name], theirs[name])...)
	}
	return paths
}

// members returns the parts of an object or array, keyed by path suffix: ".name", "[0]"
// or, for a resource, "[address]".
func members(path string, value json.RawMessage) map[string]json.RawMessage {
	parts := map[string]json.RawMessage{}
	var object map[string]json.RawMessage
	var array []json.RawMessage
	if json.Unmarshal(value, &object) != nil && json.Unmarshal(value, &array) != nil {
		return nil
	}
	for name, part := range object {
		parts["."+name] = part
	}
	if path == ".relevant_attributes" { // the CLI lists them in any order
		slices.SortFunc(array, func(a, b json.RawMessage) int { return bytes.Compare(a, b) })
	}
	for i, part := range array {
		step := fmt.Sprintf("[%d]", i)
		var resource struct{ Address, Deposed string }
		if json.Unmarshal(part, &resource) == nil && resource.Address != "" && parts["["+resource.Address+resource.Deposed+"]"] == nil {
			step = "[" + resource.Address + resource.Deposed + "]"
		}
		parts[step] = part
	}
	return parts
}
