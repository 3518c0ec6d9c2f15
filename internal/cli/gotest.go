package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"devstack/internal/component"
	"devstack/internal/gotest"
	"devstack/internal/problem"
	"devstack/internal/profile"
	"devstack/internal/stack"
)

// testProtocol grows when package devstacktest needs more of these commands. What an earlier version uses must keep working.
const testProtocol = 1

const testObjectTimeout = 2 * time.Minute

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// workspaceMaker is kcp.
type workspaceMaker interface {
	CreateWorkspace(ctx context.Context, name string) (path string, err error)
	DeleteWorkspace(ctx context.Context, path string) error
}

func (a *app) goTestCommand() *cobra.Command {
	cmd := group("go-test", "Serve the Go package devstacktest", a.holdCommand(), a.testReportCommand(),
		a.testObjectCommand("create", "TEST", createForTest), a.testObjectCommand("delete", "NAME", deleteForTest))
	cmd.Hidden = true
	return cmd
}

// nameForTest is a DNS label that shows which test it belongs to.
func nameForTest(test string) string {
	stem := strings.TrimPrefix(notInName.ReplaceAllString(strings.ToLower(test), "-"), "test")
	return strings.TrimSuffix("test-"+strings.Trim(stem[:min(len(stem), maxNameStem)], "-"), "-") + "-" + strings.ToLower(rand.Text()[:8])
}

// testObjects are namespaces or workspaces. create returns what delete takes.
type testObjects struct {
	create func(ctx context.Context, name string) (string, error)
	delete func(ctx context.Context, name string) error
}

func (a *app) testObjectsOf(running *stack.Running, kind string) (testObjects, error) {
	if kind == "workspace" {
		kcp, err := component.Find[workspaceMaker](running.Components, profile.KCPName)
		if err != nil {
			return testObjects{}, problem.Refuse(`the stack has no kcp; add "kcp" to Options.Profiles, or to extends in your profile`)
		}
		return testObjects{kcp.CreateWorkspace, kcp.DeleteWorkspace}, nil
	}
	s, err := a.stack()
	if err != nil {
		return testObjects{}, err
	}
	packageID, _ := inherited(testPackageVariable, s)
	namespaces := running.TestNamespaces(packageID)
	return testObjects{func(ctx context.Context, name string) (string, error) { return name, namespaces.Create(ctx, name) }, namespaces.Delete}, nil
}

func createForTest(ctx context.Context, objects testObjects, test string) (string, error) {
	return objects.create(ctx, nameForTest(test))
}

func deleteForTest(ctx context.Context, objects testObjects, name string) (string, error) {
	return name, objects.delete(ctx, name)
}

func (a *app) testObjectCommand(verb, argument string, action func(context.Context, testObjects, string) (name string, err error)) *cobra.Command {
	return &cobra.Command{
		Use:       verb + " namespace|workspace " + argument,
		Short:     "For one test, " + verb + " a namespace or a workspace, and print its name",
		Example:   "  devstack go-test " + verb + " namespace " + argument,
		ValidArgs: []cobra.Completion{"namespace", "workspace"},
		Args:      cobra.MatchAll(takes(2, 2), func(cmd *cobra.Command, args []string) error { return cobra.OnlyValidArgs(cmd, args[:1]) }),
		RunE: a.onRunningStack(func(ctx context.Context, running *stack.Running, args []string) error {
			ctx, cancel := context.WithTimeout(ctx, testObjectTimeout)
			defer cancel()
			objects, err := a.testObjectsOf(running, args[0])
			if err != nil {
				return err
			}
			name, err := action(ctx, objects, args[1])
			if err == nil {
				fmt.Fprintln(a.stdout, name)
			}
			return err
		}),
	}
}

func (a *app) testReportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "report TEST",
		Short:   "Print the events and logs that may explain a test's failure, and write a dump",
		Example: "  devstack go-test report --since 5s --artifacts ./artifacts TestOrders",
		Args:    takes(1, 1),
	}
	since := cmd.Flags().Duration("since", time.Minute, "the test has run for this `DURATION`")
	namespaces := cmd.Flags().StringArray("namespace", nil, "the test has the namespace with this `NAME`; can be repeated")
	artifacts := cmd.Flags().String("artifacts", "", "write a dump into a new folder in this `DIR`")
	return withTimeout(cmd, dumpTimeout, func(ctx context.Context, args []string) error {
		s, err := a.stack()
		if err != nil {
			return err
		}
		report, err := s.ReportFailure(ctx, gotest.Failure{Since: *since, Namespaces: *namespaces})
		if fmt.Fprint(a.stdout, report); *artifacts == "" {
			return err
		}
		where, dumpErr := dumpForTest(ctx, s, *artifacts, args[0])
		fmt.Fprint(a.stdout, where)
		return errors.Join(err, dumpErr)
	})
}

// dumpForTest returns a line that says where the dump is.
func dumpForTest(ctx context.Context, s stack.Stack, artifacts, test string) (string, error) {
	folder := filepath.Join(artifacts, "devstack-"+nameForTest(test))
	cause, err := s.Dump(ctx, folder, currentVersion().String(), nil)
	if err != nil {
		return "", fmt.Errorf("there is no dump: %w", err)
	}
	return fmt.Sprintf("Wrote a dump to %s. Likely cause in the stack: %s\n", folder, cause), nil
}
