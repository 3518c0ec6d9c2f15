package cli

import (
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"devstack/internal/component"
	"devstack/internal/kind"
)

type versionResult struct {
	Version   string `json:"version"`
	Platform  string `json:"platform"`
	Kind      string `json:"kind"`
	NodeImage string `json:"nodeImage"`
	KCPImage  string `json:"kcpImage"`
}

// buildVersion is what the Go tool read from the checkout's tag or commit.
func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func currentVersion() versionResult {
	return versionResult{buildVersion(), runtime.GOOS + "/" + runtime.GOARCH, kind.Version(), kind.DefaultImage, component.DefaultKCPImage}
}

func (v versionResult) String() string {
	return fmt.Sprintf("devstack %s %s\nkind %s\ndefault node image %s\ndefault kcp image %s\n", v.Version, v.Platform, v.Kind, v.NodeImage, v.KCPImage)
}

func (a *app) versionCommand() *cobra.Command {
	return a.withOutput(&cobra.Command{
		Use:     "version",
		Short:   "Print devstack's version and its default images",
		Example: "  devstack version",
		Args:    takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			return a.print(currentVersion(), func(out io.Writer) { fmt.Fprint(out, currentVersion()) })
		},
	})
}
