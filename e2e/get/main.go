// Command get installs the linter if need be, and prints its path.
package main

import (
	"fmt"
	"log"

	"github.com/tfpool/tfpool/e2e/internal/tools"
)

func main() {
	log.SetFlags(0)
	path, err := tools.Linter.Path()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(path)
}
