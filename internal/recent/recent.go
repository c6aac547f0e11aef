// Package recent keeps short lists of what happened last.
package recent

import "slices"

const listed = 10

// Add returns a new list that ends with latest, and holds nothing twice.
func Add[T comparable](list []T, latest T) []T {
	list = append(slices.DeleteFunc(slices.Clone(list), func(old T) bool { return old == latest }), latest)
	return list[max(0, len(list)-listed):]
}
