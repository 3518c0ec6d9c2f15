package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"devstack/internal/problem"
	"devstack/internal/profile"
	"devstack/internal/stack"
	"devstack/profiles"
)

// Reading a profile may download its charts.
const readTimeout = 5 * time.Minute

func (a *app) profileCommand() *cobra.Command {
	return group("profile", "List, show and validate profiles; no container engine is needed",
		a.profileListCommand(), a.profileShowCommand(), a.profileValidateCommand(),
		a.withOutput(&cobra.Command{
			Use:     "schema",
			Short:   "Print the JSON Schema of a profile, for editors",
			Example: "  devstack profile schema > devstack.schema.json",
			Args:    takes(0, 0),
			RunE: func(*cobra.Command, []string) error {
				return a.print(json.RawMessage(profiles.Schema), func(out io.Writer) { fmt.Fprint(out, profiles.Schema) })
			},
		}))
}

type profileSummary struct {
	Name        string `json:"name"`
	Description string `json:"description"`
}

func (a *app) profileListCommand() *cobra.Command {
	return a.withOutput(&cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List the built-in profiles",
		Example: "  devstack profile ls",
		Args:    takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			var all []profileSummary
			for _, name := range profile.BuiltIn() {
				loaded, problems := profile.Load(profile.Input{Profiles: []string{name}}, os.LookupEnv)
				if err := problems.Err(); err != nil {
					return err
				}
				all = append(all, profileSummary{name, loaded.Profile.Description})
			}
			return a.print(all, func(out io.Writer) {
				table := newTable(out)
				fmt.Fprintln(table, "NAME\tDESCRIPTION")
				for _, p := range all {
					fmt.Fprintf(table, "%s\t%s\n", p.Name, p.Description)
				}
				_ = table.Flush() // out is in memory
			})
		},
	})
}

// takesProfiles lets a command have profiles as arguments and as flags. The result joins them.
func takesProfiles(cmd *cobra.Command) func(args []string) profile.Input {
	var input profile.Input
	profileFlags(cmd, &input)
	cmd.ValidArgsFunction = completeProfiles
	return func(args []string) profile.Input {
		if input.Profiles = slices.Concat(input.Profiles, args); len(input.Profiles) == 0 {
			input.Profiles = projectProfile()
		}
		if len(input.Profiles) == 0 {
			input.Profiles = []string{"default"}
		}
		return input
	}
}

func (a *app) profileShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show [PROFILE]...",
		Short: "Print profiles merged, with their defaults and their variables' values",
		Long:  "Print the result of merging profiles, with defaults and variables filled in. Without PROFILE it takes ./" + projectFile + ", else default.",
		Example: `  devstack profile show nsq
  devstack profile show kcp ./team.yaml --set cluster.workers=2 -o json`,
	}
	input := takesProfiles(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		loaded, problems := profile.Load(input(args), os.LookupEnv)
		if err := problems.Err(); err != nil {
			return exitError{exitRefused, err}
		}
		text, err := loaded.Profile.YAML()
		if err != nil {
			return err
		}
		return a.print(loaded.Profile, func(out io.Writer) { fmt.Fprint(out, text) })
	}
	return a.withOutput(cmd)
}

type validation struct {
	Valid    bool     `json:"valid"`
	Problems []string `json:"problems"`
}

func (a *app) profileValidateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "validate [PROFILE]...",
		Short:   "Check profiles, with their manifests, kustomizations and charts",
		Long:    "Merge profiles and validate the result, with its manifests, kustomizations and charts. Without PROFILE it takes ./" + projectFile + ", else default.",
		Example: "  devstack profile validate ./team.yaml",
	}
	input := takesProfiles(cmd)
	return a.withOutput(withTimeout(cmd, readTimeout, func(ctx context.Context, args []string) error {
		request := stack.UpRequest{Input: input(args)}
		settings, err := complete(&request)
		if err != nil {
			return err
		}
		a.annotated = true
		_, err = a.hostWith(settings).Render(ctx, request)
		result := validation{Valid: err == nil, Problems: []string{}}
		problems, found := errors.AsType[problem.List](err)
		for _, text := range problems {
			result.Problems = append(result.Problems, a.mask.Hide(text))
		}
		if err != nil && (!found || !a.output.json) {
			return err
		}
		return errors.Join(err, a.confirm(result, func(out io.Writer) { fmt.Fprintln(out, "Valid:", strings.Join(request.Input.Profiles, ", ")) }))
	}))
}
