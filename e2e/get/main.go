// Command get installs the linter if need be, and prints its path. With -tests, it installs what the tests need.
package main

import (
	"flag"
	"fmt"
	"log"

	"github.com/tfpool/tfpool/e2e/internal/tools"
)

func main() {
	log.SetFlags(0)
	forTests := flag.Bool("tests", false, "install the CLIs, providers and servers of the tests")
	flag.Parse()
	if *forTests {
		if err := tools.Install(tools.ForTests); err != nil {
			log.Fatal(err)
		}
		return
	}
	path, err := tools.Linter.Path()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(path)
}
