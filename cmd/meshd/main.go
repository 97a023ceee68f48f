// Command meshd is the node and its command line.
package main

import (
	"os"

	"meshd/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
