package project

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"meshd/internal/glob"
	"meshd/internal/yamldoc"
)

// ConfigFile marks a project, and turns its hooks on.
const ConfigFile = ".meshd.yaml"

// Config is what a project's file says. The zero Config is that of a folder with none.
type Config struct {
	Found bool
	ID    string
	// Warn lets edits and commits through when no mesh can be reached.
	Warn bool
}

// ReadConfig reads a root's file. One that is not committed yet counts for the other worktrees too.
func ReadConfig(root string) (Config, error) {
	config, err := readConfig(root)
	if main := Worktrees(root)[0]; err == nil && !config.Found && main != root {
		return readConfig(main)
	}
	return config, err
}

func readConfig(root string) (config Config, err error) {
	name := filepath.Join(root, ConfigFile)
	text, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return config, nil
	} else if err != nil {
		return config, err
	}
	doc, top := yamldoc.Parse(name, string(text))
	fields := doc.Fields(top, "the file", "project", "on_unavailable")
	if value := fields["project"]; value != nil {
		if config.ID = doc.Text(value, "project"); !ValidID(config.ID) {
			doc.Failf(value.Line, "project %q must be a plain name such as shop or acme/shop", config.ID)
		}
	}
	policy := strings.ToLower(doc.Scalar(fields["on_unavailable"], "on_unavailable"))
	if config.Warn = policy == "warn"; !config.Warn && policy != "deny" && policy != "" {
		doc.Failf(fields["on_unavailable"].Line, "on_unavailable must be deny or warn, not %.40q", policy)
	}
	config.Found = true
	return config, doc.Err()
}

// ValidID reports whether a project may have a name.
func ValidID(id string) bool { return !glob.IsPattern(id) && fs.ValidPath(id) && id != "." }

// Worktrees lists the checkouts that share a repository with a root, the main one first
// if there is one. It is never empty. It reads git's files, since a hook has no time to run git.
func Worktrees(root string) (all []string) {
	follow := func(dir, name string) string {
		text, err := os.ReadFile(filepath.Join(dir, name))
		target := strings.TrimPrefix(strings.TrimRight(string(text), "\r\n"), "gitdir: ")
		if err != nil {
			return ""
		} else if filepath.IsAbs(target) {
			return target
		}
		return filepath.Join(dir, target)
	}
	common := filepath.Join(root, ".git")
	if own := follow(root, ".git"); own != "" {
		if common = follow(own, "commondir"); common == "" { // a submodule
			all, common = []string{root}, own
		}
	}
	if filepath.Base(common) == ".git" {
		all = []string{filepath.Dir(common)}
	}
	linked, _ := os.ReadDir(filepath.Join(common, "worktrees")) // there may be none
	for _, entry := range linked {
		if marker := follow(filepath.Join(common, "worktrees", entry.Name()), "gitdir"); marker != "" && exists(marker, "") {
			all = append(all, filepath.Dir(marker))
		}
	}
	if len(all) == 0 {
		return []string{root}
	}
	return all
}

// File is a path that is in a project.
type File struct {
	Root string
	Path string // below Root, with its symlinks resolved
}

// Locate finds the project that a path is in, if any.
func Locate(given string) (file File, found bool) {
	resolved, _, err := resolve(given)
	if err != nil {
		return file, false
	}
	file.Root, found = findRoot(resolved)
	file.Path = strings.TrimPrefix(strings.TrimPrefix(resolved, file.Root), "/")
	return file, found
}

// LocateEntry is Locate for what git records: a symlink itself, under any bytes as its name.
func LocateEntry(given string) (File, bool) {
	dir, base := filepath.Split(strings.ToValidUTF8(given, "\uFFFD"))
	file, found := Locate(dir + ".")
	file.Path = filepath.Join(file.Path, base)
	return file, found
}
