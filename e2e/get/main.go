// Command get installs what the tests need. With "linter" or "buildah", it prints that program's path instead.
package main

import (
	"fmt"
	"log"
	"os"

	"github.com/tfpool/tfpool/e2e/internal/tools"
)

var named = map[string]tools.Tool{"linter": tools.Linter, "buildah": tools.Buildah}

func main() {
	log.SetFlags(0)
	if tool, ok := named[os.Args[len(os.Args)-1]]; ok {
		fmt.Println(pathOf(tool))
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
