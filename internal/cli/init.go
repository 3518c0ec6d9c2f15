package cli

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"devstack/internal/profile"
	"devstack/internal/textfile"
)

//go:embed starter.yaml
var starter string

var notInAName = regexp.MustCompile(`[^a-z0-9]+`)

type initResult struct {
	Name string `json:"name"`
	File string `json:"file"`
}

func (a *app) initCommand() *cobra.Command {
	return a.withOutput(&cobra.Command{
		Use:     "init",
		Short:   "Write a starter " + projectFile,
		Long:    "Write a starter " + projectFile + " in this folder, for a stack with the folder's name. It never replaces a file.",
		Example: "  devstack init --name shop",
		Args:    takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			name := cmp.Or(a.name, nameFromFolder())
			if err := profile.CheckName(name); err != nil {
				return exitError{exitRefused, err}
			}
			written := name
			if _, isText := textfile.Unquoted(name).(string); !isText || name == "null" {
				written = strconv.Quote(name)
			}
			file, err := os.OpenFile(projectFile, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
			if errors.Is(err, fs.ErrExist) {
				return usageErrorf("%s is there already; edit it, or remove it first", projectFile)
			}
			if err != nil {
				return err
			}
			_, err = file.WriteString(strings.Replace(starter, "name: NAME", "name: "+written, 1))
			if err := errors.Join(err, file.Close()); err != nil {
				return errors.Join(err, os.Remove(projectFile))
			}
			return a.confirm(initResult{name, projectFile}, func(out io.Writer) {
				fmt.Fprintf(out, "Wrote %s for stack %s. Edit it, then run `devstack up`.\n", projectFile, name)
			})
		},
	})
}

func nameFromFolder() string {
	dir, _ := os.Getwd() // without one, the default name will do
	name := strings.Trim(notInAName.ReplaceAllString(strings.ToLower(filepath.Base(dir)), "-"), "-")
	if profile.CheckName(name) != nil {
		return defaultName
	}
	return name
}
