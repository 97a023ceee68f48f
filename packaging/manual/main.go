// Command manual writes meshd's man pages and shell completions into a folder.
package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"

	"github.com/spf13/cobra/doc"

	"meshd/internal/cli"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: manual FOLDER")
	}
	if err := write(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func write(dir string) error {
	root := cli.NewRootCommand()
	root.DisableAutoGenTag = true
	man, completions := filepath.Join(dir, "man"), filepath.Join(dir, "completions")
	return errors.Join(
		os.MkdirAll(man, 0o750), os.MkdirAll(completions, 0o750),
		doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "meshd", Manual: "meshd manual"}, man),
		root.GenBashCompletionFileV2(filepath.Join(completions, "meshd.bash"), true),
		root.GenZshCompletionFile(filepath.Join(completions, "_meshd")),
		root.GenFishCompletionFile(filepath.Join(completions, "meshd.fish"), true))
}
