// Command get installs what the tests need. With "linter", it prints the linter's path instead.
package main

import (
	"fmt"
	"log"
	"os"
	"slices"

	"github.com/tfpool/tfpool/e2e/internal/tools"
)

func main() {
	log.SetFlags(0)
	if slices.Contains(os.Args[1:], "linter") {
		fmt.Println(pathOf(tools.Linter))
		return
	}
	for _, tool := range tools.ForTests {
		pathOf(tool)
	}
}

func pathOf(tool tools.Tool) string {
	path, err := tool.Path()
	if err != nil {
		log.Fatal(err)
	}
	return path
}
