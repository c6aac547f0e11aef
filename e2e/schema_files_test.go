package e2e

import (
	"fmt"
	"testing"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// forEachRouteToASchema runs a test for a provider with no profile, whose schema depends on its directory.
func forEachRouteToASchema(t *testing.T, test func(pair)) {
	t.Parallel()
	routes := map[string]func(lab, tools.Tool) pair{
		"through the shim": func(l lab, cli tools.Tool) pair { return l.pairThroughShim(cli, "", "\n") },
		"with a large schema": func(l lab, cli tools.Tool) pair {
			return l.with(largeSchema).pairThroughShim(cli, "", "\n")
		},
		"vouched for": func(l lab, cli tools.Tool) pair { return l.pairThroughShim(cli, `provider "tfpool/test" {}`, "\n") },
	}
	for _, cli := range oneOf(t, clis) {
		for name, route := range routes {
			t.Run(fmt.Sprint(cli, " ", name), func(t *testing.T) { test(route(newLab(t), cli)) })
		}
	}
}

// planDeclared has the provider declare one type with one attribute, and plans a resource that uses both.
func planDeclared(p pair, typeName, attribute string) {
	p.t.Helper()
	p.put(rig.Files{
		"resource-types.txt": typeName + " " + attribute,
		"main.tf":            fmt.Sprintf("resource %q \"a\" { %s = \"x\" }", typeName, attribute),
	})
	contains(p.t, p.run(0, "plan").Text(), typeName+".a will be created")
}

func TestASchemaHasTheTypesThatTheCallersDirectoryDeclares(t *testing.T) {
	forEachRouteToASchema(t, func(p pair) {
		other := p.inNewDirectories()
		planDeclared(p, "test_apple", "size")
		planDeclared(other, "test_lemon", "size")
		planDeclared(p, "test_melon", "size")
	})
}

// No type is missing here, so nothing in a remembered schema shows that it is the wrong one.
func TestASchemaHasTheAttributesThatTheCallersDirectoryDeclares(t *testing.T) {
	forEachRouteToASchema(t, func(p pair) {
		other := p.inNewDirectories()
		planDeclared(p, "test_apple", "size")
		planDeclared(other, "test_apple", "mass")
		planDeclared(p, "test_apple", "kind")
	})
}
